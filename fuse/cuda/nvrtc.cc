#include "gemops/fuse/cuda/nvrtc.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <sstream>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gemops/device/status_macros.h"

namespace gemops::fuse {
namespace {

// Of the release that compiled the other kernels: another's maths functions
// could differ in their last bits.
constexpr const char* kLibrary = "libnvrtc.so.13";

struct Header {
  const char* name;
  const char* text;
};

constexpr Header kHeaders[] = {
#include "gemops/fuse/cuda/headers.inc"
};

constexpr const char* kStoodInFor[] = {
    "array",       "bit",     "cmath",       "cstddef",     "cstdint",
    "cstring",     "iosfwd",  "limits",      "numbers",     "string_view",
    "type_traits", "utility", "cuda_bf16.h", "cuda_fp16.h", "initializer_list"};

// The functions of nvrtc.h, whose programs are pointers and results are ints.
struct Nvrtc {
  int (*version)(int*, int*);
  int (*create)(void**, const char*, const char*, int, const char* const*,
                const char* const*);
  int (*compile)(void*, int, const char* const*);
  int (*log_size)(void*, size_t*);
  int (*log)(void*, char*);
  int (*cubin_size)(void*, size_t*);
  int (*cubin)(void*, char*);
  int (*destroy)(void**);
};

absl::StatusOr<Nvrtc> Load() {
  const char* chosen = std::getenv("GEMOPS_NVRTC");
  void* library = dlopen(chosen != nullptr ? chosen : kLibrary, RTLD_NOW);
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
  if (is_whole) return nvrtc;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot load NVRTC (", dlerror(),
                   "); set GEMOPS_NVRTC to the path of ", kLibrary));
}

std::string Digest(std::string_view bytes) {
  return absl::StrCat(
      absl::Hex(std::hash<std::string_view>()(bytes), absl::kZeroPad16));
}

// A file has its key, the cubin, and the digest of those two.
class CacheFile {
 public:
  explicit CacheFile(std::string key) : key_(std::move(key)) {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    if (cache != nullptr && *cache != 0) {
      path_ = cache;
    } else if (home != nullptr) {
      path_ = std::filesystem::path(home) / ".cache";
    } else {
      return;
    }
    path_ /= "gemops/kernels/" + Digest(key_);
  }

  std::optional<std::string> Read() const {
    std::ostringstream file;
    file << std::ifstream(path_, std::ios::binary).rdbuf();
    const std::string_view all = file.view();
    const size_t end = all.size() - Digest("").size();
    if (end > all.size() || !all.substr(0, end).starts_with(key_) ||
        all.substr(end) != Digest(all.substr(0, end))) {
      return std::nullopt;
    }
    return std::string(all.substr(key_.size(), end - key_.size()));
  }

  void Write(const std::string& cubin) const {
    if (path_.empty()) return;
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path(), ignored);
    const std::string partial = absl::StrCat(path_.string(), ".", getpid());
    const std::string content = key_ + cubin;
    std::ofstream(partial, std::ios::binary) << content << Digest(content);
    std::filesystem::rename(partial, path_, ignored);
    std::filesystem::remove(partial, ignored);
  }

 private:
  const std::string key_;
  std::filesystem::path path_;
};

absl::StatusOr<std::string> Run(const Nvrtc& nvrtc, const std::string& source,
                                const std::vector<const char*>& options) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : kHeaders) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  for (const char* name : kStoodInFor) {
    names.push_back(name);
    texts.push_back("#include \"gemops/fuse/cuda/standard.cuh\"\n");
  }
  void* program = nullptr;
  if (nvrtc.create(&program, source.c_str(), "fused.cu",
                   static_cast<int>(names.size()), texts.data(),
                   names.data()) != 0) {
    return absl::InternalError("NVRTC could not start");
  }
  const absl::Cleanup destroy = [&] { nvrtc.destroy(&program); };
  const auto fetch = [&](auto measure, auto read) {
    size_t size = 0;
    measure(program, &size);
    std::string bytes(size, 0);
    read(program, bytes.data());
    return bytes;
  };
  if (nvrtc.compile(program, static_cast<int>(options.size()),
                    options.data()) != 0) {
    return absl::InternalError("NVRTC failed: " +
                               fetch(nvrtc.log_size, nvrtc.log));
  }
  return fetch(nvrtc.cubin_size, nvrtc.cubin);
}

}  // namespace

absl::StatusOr<Cubin> Compile(const std::string& source, int architecture) {
  static const absl::NoDestructor kNvrtc(Load());
  GEMOPS_RETURN_IF_ERROR(kNvrtc->status());
  const Nvrtc& nvrtc = **kNvrtc;
  const std::string target = absl::StrCat("-arch=sm_", architecture);
  // As for the other kernels, only an explicit fma is fused.
  const std::vector<const char*> options = {target.c_str(), "-std=c++20",
                                            "-default-device", "--fmad=false"};
  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  static const absl::NoDestructor kDigests(
      absl::StrJoin(kHeaders, "", [](std::string* all, const Header& header) {
        *all += Digest(header.text);
      }));
  const CacheFile file(absl::StrCat(major, ".", minor, " ",
                                    absl::StrJoin(options, " "), " ", *kDigests,
                                    "\n", source));
  if (std::optional<std::string> cached = file.Read()) {
    return Cubin{*std::move(cached), /*was_cached=*/true};
  }
  GEMOPS_DECLARE_OR_RETURN(cubin, Run(nvrtc, source, options));
  file.Write(cubin);
  return Cubin{std::move(cubin)};
}

}  // namespace gemops::fuse
