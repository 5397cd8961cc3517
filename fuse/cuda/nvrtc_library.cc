#include "gemops/fuse/cuda/nvrtc_library.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gemops::fuse {
namespace {

constexpr int kMajor = CUDART_VERSION / 1000;
constexpr int kMinor = CUDART_VERSION % 1000 / 10;

std::string Soname() { return absl::StrCat("libnvrtc.so.", kMajor); }

// A process may have several of one name, such as PyTorch's and another from
// pip, and opening that name would give only the first.
std::vector<std::string> LoadedNvrtcs() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        const std::filesystem::path path = library->dlpi_name;
        if (path.filename().native().starts_with(Soname())) {
          static_cast<decltype(paths)*>(found)->push_back(path);
        }
        return 0;
      },
      &paths);
  return paths;
}

// NVRTC opens its second library by name, which fails where the two are not on
// the loader's path, as in pip's wheels, unless that one is loaded already.
void LoadBuiltinsBeside(const Nvrtc& nvrtc) {
  Dl_info library = {};
  if (dladdr(reinterpret_cast<void*>(nvrtc.version), &library) == 0) return;
  const std::filesystem::path builtins =
      std::filesystem::path(library.dli_fname)
          .replace_filename("libnvrtc-builtins.so." + NvrtcRelease());
  dlopen(builtins.c_str(), RTLD_NOW);
}

absl::StatusOr<Nvrtc> Load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  bool is_whole = library != nullptr;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    if (is_whole) function = reinterpret_cast<Function>(dlsym(library, name));
    is_whole = is_whole && function != nullptr;
  };
  Nvrtc nvrtc = {};
  find(nvrtc.version, "nvrtcVersion");
  find(nvrtc.create, "nvrtcCreateProgram");
  find(nvrtc.compile, "nvrtcCompileProgram");
  find(nvrtc.log_size, "nvrtcGetProgramLogSize");
  find(nvrtc.log, "nvrtcGetProgramLog");
  find(nvrtc.cubin_size, "nvrtcGetCUBINSize");
  find(nvrtc.cubin, "nvrtcGetCUBIN");
  find(nvrtc.destroy, "nvrtcDestroyProgram");
  if (!is_whole) return absl::NotFoundError(dlerror());

  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  if (major != kMajor || minor != kMinor) {
    return absl::FailedPreconditionError(
        absl::StrCat(path, " is release ", major, ".", minor,
                     ", whose maths functions may give other bits"));
  }
  LoadBuiltinsBeside(nvrtc);
  return nvrtc;
}

absl::StatusOr<Nvrtc> Search() {
  std::vector<std::string> paths;
  if (const char* chosen = std::getenv("GEMOPS_NVRTC")) {
    if (*chosen == 0) {
      return absl::FailedPreconditionError("GEMOPS_NVRTC is empty");
    }
    paths = {chosen};
  } else {
    paths = LoadedNvrtcs();
    if (paths.empty()) paths = {Soname()};
  }
  std::vector<std::string> refusals;
  for (const std::string& path : paths) {
    absl::StatusOr<Nvrtc> nvrtc = Load(path);
    if (nvrtc.ok()) return nvrtc;
    refusals.emplace_back(nvrtc.status().message());
  }
  const std::string error = absl::StrCat(
      "there is no usable NVRTC (", absl::StrJoin(refusals, "; "),
      "), so fused GPU code runs op by op, which is slower. Run pip install "
      "\"nvidia-cuda-nvrtc==",
      NvrtcRelease(),
      ".*\", or set GEMOPS_NVRTC to the path of that release's ", Soname());
  std::fprintf(stderr, "gemops: warning: %s\n", error.c_str());
  return absl::FailedPreconditionError(error);
}

}  // namespace

std::string NvrtcRelease() { return absl::StrCat(kMajor, ".", kMinor); }

const absl::StatusOr<Nvrtc>& FindNvrtc() {
  static const absl::NoDestructor kNvrtc(Search());
  return *kNvrtc;
}

}  // namespace gemops::fuse
