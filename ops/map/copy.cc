#include "gemops/ops/map/copy.h"

#include "gemops/ops/cpu/copy.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/promote.h"

namespace gemops {

GEMOPS_KERNEL(Copy, "copy");

// The CPU's staging is a copy already, so it needs no loops.
const Compiled* compiled::CopyOnCpu(int) {
  static constexpr Engine kEngine = {
      [](const Compiled&, const Stream& stream, const Iteration& copy) {
        cpu::Copy(stream.executor(), copy);
        return absl::OkStatus();
      }};
  static constexpr Compiled kCompiled = {&kEngine};
  return &kCompiled;
}

GEMOPS_KERNEL(Float8, "float8");

namespace {

// Has a copy that converts to or from an 8-bit float do so by arithmetic.
[[gnu::noinline]] Kernel ConvertFloat8(Iteration& copy) {
  Slot& to = copy.slots[kResultSlot];
  Slot& from = copy.slots[kSourceSlot];
  const bool encodes = IsStorageOnly(to.dtype);
  const bool decodes = IsStorageOnly(from.dtype);
  Kernel kernel = kFloat8;
  kernel.row =
      3 * (static_cast<int>((encodes ? to : from).dtype) - kDTypeCount) +
      (decodes ? 1 + int{encodes} : 0);
  if (encodes) to.dtype = to.read_as = DType::kUInt8;
  if (decodes) from.dtype = DType::kUInt8;
  copy.dtype = from.read_as = DType::kFloat32;
  return kernel;
}

Kernel Prepare(Iteration& copy) {
  MoveBitsIfNothingConverts(copy, /*conditions=*/0);
  const bool has_float8 = IsStorageOnly(copy.slots[kResultSlot].dtype) ||
                          IsStorageOnly(copy.slots[kSourceSlot].dtype);
  return has_float8 ? ConvertFloat8(copy) : kCopy;
}

}  // namespace

absl::Status LaunchCopy(const Stream& stream, Iteration& copy) {
  return Launch(Prepare(copy), stream, copy);
}

absl::Status LaunchCopy(const Stream& stream, const View& source,
                        const MutableView& out, Batch* batch) {
  if (out.numel() == 0) return absl::OkStatus();
  Iteration copy = IterateCopy(source, out);
  if (batch == nullptr) return LaunchCopy(stream, copy);
  return batch->Add(Prepare(copy), stream, copy, {&out, &source});
}

absl::Status LaunchFill(const Stream& stream, const View& value,
                        const MutableView& out, Batch* batch) {
  if (out.numel() == 0) return absl::OkStatus();
  // A copy of one element, which travels in the iteration.
  Iteration copy;
  copy.dtype = IsStorageOnly(out.dtype()) ? DType::kFloat32 : out.dtype();
  SetOutput(out, copy.slots[kResultSlot]);
  Slot& source = copy.slots[kSourceSlot];
  source = {Slot::Role::kImmediate, copy.dtype, copy.dtype};
  cpu::Cast(value.data(), value.dtype(), &source.immediate, copy.dtype, 1);
  IterateElementwise({&out, nullptr}, copy);
  if (batch == nullptr) return LaunchCopy(stream, copy);
  return batch->Add(Prepare(copy), stream, copy, {&out, nullptr});
}

}  // namespace gemops
