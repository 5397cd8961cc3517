// Lets a test choose the tier on which a GPU runs fused groups, and see which
// one did run them.

#ifndef GEMOPS_FUSE_KERNEL_TIER_PROBE_H_
#define GEMOPS_FUSE_KERNEL_TIER_PROBE_H_

#include <atomic>

namespace gemops::fuse {

struct TierProbe {
  // Writes only if it must, so that threads can share the flag's cache line.
  static void Set(std::atomic<bool>& flag) {
    if (!flag) flag = true;
  }

  // While a test sets this, groups run step by step, whatever kernels exist.
  std::atomic<bool> holds_first_tier = false;

  // The engine sets these, and a test clears them.
  std::atomic<bool> ran_specialised = false;
  // A group ran step by step because its kernel was not ready, or had failed.
  std::atomic<bool> lacked_kernel = false;
};

inline constinit TierProbe tier_probe;

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_TIER_PROBE_H_
