#include "gemops/fuse/cuda/nvrtc.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/cuda/disk_cache.h"
#include "gemops/fuse/cuda/nvrtc_library.h"

namespace gemops::fuse {
namespace {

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
  GEMOPS_DECLARE_OR_RETURN(nvrtc, FindNvrtc());
  const std::string target = absl::StrCat("-arch=sm_", architecture);
  // As for the other kernels, only an explicit fma is fused.
  const std::vector<const char*> options = {target.c_str(), "-std=c++20",
                                            "-default-device", "--fmad=false"};
  static const absl::NoDestructor kDigests(
      absl::StrJoin(kHeaders, "", [](std::string* all, const Header& header) {
        *all += Digest(header.text);
      }));
  const CacheEntry file(absl::StrCat(NvrtcRelease(), " ",
                                     absl::StrJoin(options, " "), " ",
                                     *kDigests, "\n", source));
  if (std::optional<std::string> cached = file.Read()) {
    return Cubin{*std::move(cached), /*was_cached=*/true};
  }
  GEMOPS_DECLARE_OR_RETURN(cubin, Run(nvrtc, source, options));
  file.Write(cubin);
  return Cubin{std::move(cubin)};
}

}  // namespace gemops::fuse
