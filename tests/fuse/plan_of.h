#ifndef GEMOPS_TESTS_FUSE_PLAN_OF_H_
#define GEMOPS_TESTS_FUSE_PLAN_OF_H_

#include <memory>

#include "gemops/fuse/run/plan.h"

namespace gemops::test {

// The plan for a call on the CPU, which must be valid.
inline std::shared_ptr<const fuse::Plan> PlanOf(
    const fuse::Function& function, absl::Span<const Operand> inputs) {
  fuse::Signature signature;
  fuse::Sign(Stream(), inputs, signature).IgnoreError();
  return fuse::Plan::Make(function, Stream(), signature).value();
}

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_PLAN_OF_H_
