#include "gemops/device/cpu/cpu_quota.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gemops::cpu {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

enum class Version : uint8_t { kV1, kV2 };

// Where a hierarchy of cgroups appears in the file system.
struct Mount {
  Version version;
  std::string cgroup;  // The one at the mount point, such as a container's.
  std::string point;
};

// Whether a list such as "cpu,cpuacct" names the CPU controller.
bool ListsCpu(std::string_view controllers) {
  return absl::StrContains(absl::StrCat(",", controllers, ","), ",cpu,");
}

// Reads a line of /proc/self/mountinfo, if its mount can hold CPU quotas:
//   ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
std::optional<Mount> ParseMount(std::string_view line) {
  const std::pair<std::string_view, std::string_view> halves =
      absl::StrSplit(line, " - ");
  const std::vector<std::string_view> place = absl::StrSplit(halves.first, ' ');
  const std::vector<std::string_view> kind = absl::StrSplit(halves.second, ' ');
  if (place.size() < 5 || kind.size() < 3) return std::nullopt;
  const bool is_v1 = kind[0] == "cgroup" && ListsCpu(kind[2]);
  if (!is_v1 && kind[0] != "cgroup2") return std::nullopt;
  Mount mount = {is_v1 ? Version::kV1 : Version::kV2, {}, {}};
  // Spaces and backslashes in paths are written in octal.
  if (!absl::CUnescape(place[3], &mount.cgroup) ||
      !absl::CUnescape(place[4], &mount.point)) {
    return std::nullopt;
  }
  return mount;
}

// This process's cgroup. Each line of the file is ID:CONTROLLERS:PATH, and that
// of cgroup v2 lists no controllers.
std::optional<std::string> OwnCgroup(std::string_view root, Version version) {
  std::ifstream file(absl::StrCat(root, "/proc/self/cgroup"));
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 &&
        (version == Version::kV1 ? ListsCpu(fields[1]) : fields[1].empty())) {
      return std::string(fields[2]);
    }
  }
  return std::nullopt;
}

// The quota of the cgroup in `folder` alone, in CPUs.
int64_t QuotaIn(const std::string& folder, Version version) {
  // The cgroup may run for `quota` microseconds in each `period`. Without a
  // limit, v1 has a quota of -1, and v2 has "max", which reads as 0.
  int64_t quota = 0;
  int64_t period = 0;
  if (version == Version::kV1) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  } else {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : kUnlimited;
}

// The least quota on the way from the mount point down to this process's
// cgroup, if that lies under the mount point at all.
int64_t QuotaUnder(std::string_view root, const Mount& mount) {
  const std::optional<std::string> own = OwnCgroup(root, mount.version);
  if (!own) return kUnlimited;
  std::string_view path = *own;
  if (!absl::ConsumePrefix(&path, absl::StripSuffix(mount.cgroup, "/")) ||
      !(path.empty() || path.starts_with('/'))) {
    return kUnlimited;
  }
  std::string folder = absl::StrCat(root, mount.point);
  int64_t least = QuotaIn(folder, mount.version);
  for (const std::string_view name :
       absl::StrSplit(path, '/', absl::SkipEmpty())) {
    // The process is outside the cgroup namespace that made the mount.
    if (name == "..") return kUnlimited;
    absl::StrAppend(&folder, "/", name);
    least = std::min(least, QuotaIn(folder, mount.version));
  }
  return least;
}

}  // namespace

int LimitToCpuQuota(int cpus, std::string_view root) {
  int64_t least = cpus;
  std::ifstream mounts(absl::StrCat(root, "/proc/self/mountinfo"));
  for (std::string line; std::getline(mounts, line);) {
    if (const std::optional<Mount> mount = ParseMount(line)) {
      least = std::min(least, QuotaUnder(root, *mount));
    }
  }
  return static_cast<int>(least);
}

}  // namespace gemops::cpu
