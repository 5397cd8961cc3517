// Compiled kernels on disk, in gemops/kernels under the user's cache folder.
// Many processes may share it. If it is damaged or cannot be written, that only
// costs time.

#ifndef GEMOPS_FUSE_CUDA_DISK_CACHE_H_
#define GEMOPS_FUSE_CUDA_DISK_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gemops::fuse {

inline constexpr uint64_t kMostCacheBytes = 256 << 20;

// A hash of `bytes` in 16 hexadecimal digits, which is the same in every run.
std::string Digest(std::string_view bytes);

class CacheEntry {
 public:
  // `key` must hold all that the cubin depends on.
  explicit CacheEntry(std::string key);

  // The cubin, if it is there and whole. That counts as a use of it.
  std::optional<std::string> Read() const;

  // Stores the cubin. Then removes the files that have gone unused for longest,
  // until the cache has at most kMostCacheBytes.
  void Write(const std::string& cubin) const;

 private:
  const std::string key_;
  std::filesystem::path path_;  // Empty if the user has no cache folder.
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_DISK_CACHE_H_
