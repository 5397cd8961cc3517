#ifndef GEMOPS_TESTS_FUSE_TIERS_H_
#define GEMOPS_TESTS_FUSE_TIERS_H_

#include <cstdlib>

#include "absl/functional/function_ref.h"
#include "gemops/fuse/fused.h"
#include "tests/support/harness.h"

namespace gemops::test {

class TiersTest : public OpTest {
 protected:
  // Runs `check` at once and, on a GPU, again with its own kernels. Only if
  // GEMOPS_NVRTC is set must those compile.
  void OnEachTier(absl::FunctionRef<void()> check) const {
    check();
    if (on_cpu() || HasFailure()) return;
    const fuse::KernelCounts counts = fuse::WaitForKernels();
    if (std::getenv("GEMOPS_NVRTC") != nullptr) {
      ASSERT_EQ(counts.failed, 0) << counts.latest_failure;
    }
    SCOPED_TRACE("specialised");
    check();
  }
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_TIERS_H_
