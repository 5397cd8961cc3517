#include "gemops/shape/copier.h"

#include "gemops/ops/cpu/copy.h"
#include "gemops/ops/launch.h"

namespace gemops {

GEMOPS_KERNEL(Identity, "copy");

const Compiled* compiled::IdentityOnCpu() {
  static constexpr Engine kEngine = {
      [](const Compiled&, const Stream& stream, const Plan& plan) {
        cpu::Copy(stream.executor(), plan);
        return absl::OkStatus();
      }};
  static constexpr Compiled kCopy = {&kEngine, lanes::Domain::kAll};
  return &kCopy;
}

absl::Status shape::LaunchCopy(const Stream& stream, Plan& plan) {
  if (plan.dtype == plan.slots[kOutSlot].dtype) {
    constexpr DType kIntegers[] = {DType::kUInt8, DType::kInt16, DType::kInt32,
                                   DType::kInt32, DType::kInt64};
    plan.dtype = kIntegers[SizeOf(plan.dtype) / 2];
    for (Slot& slot : plan.slots) slot.dtype = slot.read_as = plan.dtype;
  }
  return Launch(kIdentity, stream, plan);
}

}  // namespace gemops
