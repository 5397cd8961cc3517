#ifndef GEMOPS_TESTS_FUSE_TIERS_H_
#define GEMOPS_TESTS_FUSE_TIERS_H_

#include <cstdlib>

#include "absl/functional/function_ref.h"
#include "gemops/fuse/fused.h"
#include "gemops/fuse/kernel/tier_probe.h"
#include "tests/support/harness.h"

namespace gemops::test {

class TiersTest : public OpTest {
 protected:
  // Runs `check` with every group on the first tier, whatever kernels exist.
  static void OnFirstTier(absl::FunctionRef<void()> check) {
    SCOPED_TRACE("first tier");
    fuse::tier_probe.holds_first_tier = true;
    check();
    fuse::tier_probe.holds_first_tier = false;
  }

  // Runs `check` on the first tier and, on an NVIDIA GPU, again with each
  // group's own kernel. If that tier is not reached, the test fails; or it is
  // reported as skipped, if there is no NVRTC or no group to compile.
  void OnEachTier(absl::FunctionRef<void()> check) const {
    OnFirstTier(check);
    if (on_cpu() || VendorName() != "cuda" || HasFailure()) return;
    const fuse::KernelCounts counts = fuse::WaitForKernels();
    if (counts.failed > 0 && counts.compiled + counts.cached == 0 &&
        std::getenv("GEMOPS_NVRTC") == nullptr) {
      GTEST_SKIP() << "only the first tier ran: " << counts.latest_failure;
    }
    SCOPED_TRACE("specialised");
    fuse::tier_probe.ran_specialised = false;
    fuse::tier_probe.lacked_kernel = false;
    check();
    ASSERT_FALSE(fuse::tier_probe.lacked_kernel)
        << "a group ran on the first tier again: "
        << fuse::WaitForKernels().latest_failure;
    if (!fuse::tier_probe.ran_specialised) {
      GTEST_SKIP() << "no group here has a kernel of its own";
    }
  }
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_TIERS_H_
