// A file has its key, the cubin, and the digest of those two. Its time of
// modification is that of its last use.

#include "gemops/fuse/cuda/disk_cache.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <sstream>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace gemops::fuse {
namespace {

namespace fs = std::filesystem;

// The folder may be a link to one in which the user keeps other files too.
bool IsKernelFile(const fs::path& path) {
  const std::string name = path.stem();  // A partial file ends with a pid.
  return name.size() == Digest("").size() &&
         std::ranges::all_of(name, absl::ascii_isxdigit) &&
         path.extension().string().find_first_not_of(".0123456789") ==
             std::string::npos;
}

// Other processes may add and remove files meanwhile.
void Trim(const fs::path& folder) {
  struct File {
    fs::file_time_type last_use;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator each(folder, error);
       each != fs::directory_iterator(); each.increment(error)) {
    const uint64_t bytes = each->file_size(error);
    if (error || !IsKernelFile(each->path())) continue;
    files.push_back({each->last_write_time(error), bytes, each->path()});
    total += bytes;
  }
  std::ranges::sort(files, {}, &File::last_use);
  for (const File& file : files) {
    if (total <= kMostCacheBytes) return;
    fs::remove(file.path, error);
    if (!error) total -= file.bytes;
  }
}

}  // namespace

std::string Digest(std::string_view bytes) {
  return absl::StrCat(
      absl::Hex(std::hash<std::string_view>()(bytes), absl::kZeroPad16));
}

CacheEntry::CacheEntry(std::string key) : key_(std::move(key)) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (cache != nullptr && *cache != 0) {
    path_ = cache;
  } else if (home != nullptr) {
    path_ = fs::path(home) / ".cache";
  } else {
    return;
  }
  path_ /= "gemops/kernels/" + Digest(key_);
}

std::optional<std::string> CacheEntry::Read() const {
  std::ostringstream file;
  file << std::ifstream(path_, std::ios::binary).rdbuf();
  const std::string_view all = file.view();
  const size_t end = all.size() - Digest("").size();
  if (end > all.size() || !all.substr(0, end).starts_with(key_) ||
      all.substr(end) != Digest(all.substr(0, end))) {
    return std::nullopt;
  }
  std::error_code ignored;
  fs::last_write_time(path_, fs::file_time_type::clock::now(), ignored);
  return std::string(all.substr(key_.size(), end - key_.size()));
}

void CacheEntry::Write(const std::string& cubin) const {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::create_directories(path_.parent_path(), ignored);
  const std::string partial = absl::StrCat(path_.string(), ".", getpid());
  const std::string content = key_ + cubin;
  std::ofstream(partial, std::ios::binary) << content << Digest(content);
  fs::rename(partial, path_, ignored);
  fs::remove(partial, ignored);
  Trim(path_.parent_path());
}

}  // namespace gemops::fuse
