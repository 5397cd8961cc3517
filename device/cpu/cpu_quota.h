// The CPU quota that Linux's cgroups put on this process, as containers do.

#ifndef GEMOPS_DEVICE_CPU_CPU_QUOTA_H_
#define GEMOPS_DEVICE_CPU_CPU_QUOTA_H_

#include <string_view>

namespace gemops::cpu {

// Returns `cpus`, or the quota if that is less. The quota is the least that
// this process's cgroup or any visible ancestor has, in cgroup v2 or v1,
// rounded up to whole CPUs. A file that is missing or malformed sets no limit.
//
// `root` is put before every path that is read, such as "/proc/self/cgroup", so
// that a test can supply files of its own.
int LimitToCpuQuota(int cpus, std::string_view root = "");

}  // namespace gemops::cpu

#endif  // GEMOPS_DEVICE_CPU_CPU_QUOTA_H_
