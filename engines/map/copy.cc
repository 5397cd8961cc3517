#include "gemops/engines/map/copy.h"

#include "gemops/ops/cpu/copy.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/promote.h"

namespace gemops {

GEMOPS_KERNEL(Copy, "copy");

// On the CPU, a copy reuses the code that stages tiles, so it has no loops of
// its own.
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

// Rewrites a copy to or from an 8-bit float as a pointwise step on its bits,
// and returns that step's kernel.
[[gnu::noinline]] OpKernel ConvertFloat8(Iteration& copy) {
  Slot& to = copy.slots[kResultSlot];
  Slot& from = copy.slots[kSourceSlot];
  const OpKernel kernel = Float8Conversion(from.dtype, to.dtype).kernel;
  if (IsStorageOnly(to.dtype)) to.dtype = to.read_as = DType::kUInt8;
  if (IsStorageOnly(from.dtype)) from.dtype = DType::kUInt8;
  copy.dtype = from.read_as = DType::kFloat32;
  return kernel;
}

OpKernel Prepare(Iteration& copy) {
  MoveBitsIfNothingConverts(copy, /*conditions=*/0);
  const bool has_float8 = IsStorageOnly(copy.slots[kResultSlot].dtype) ||
                          IsStorageOnly(copy.slots[kSourceSlot].dtype);
  return has_float8 ? ConvertFloat8(copy) : kCopy;
}

absl::Status CopyChecked(const Stream& stream, const View& source, DType dtype,
                         const Output& output) {
  GEMOPS_DECLARE_OR_RETURN(out, output.Resolve({dtype, {}, {}}));
  return LaunchCopy(stream, source, out);
}

// A copy that is not part of another op is offered to a vendor as a call of the
// op `copy`.
constexpr Op kCopyRow[] = {
    Declare<CopyChecked>("copy(source, dtype)", {.family = Family::kShape})};

}  // namespace

Arithmetic Float8Conversion(DType from, DType to) {
  const bool encodes = IsStorageOnly(to);
  OpKernel kernel = kFloat8;
  kernel.index = 3 * (static_cast<int>(encodes ? to : from) - kDTypeCount) +
                 (IsStorageOnly(from) ? 1 + int{encodes} : 0);
  constexpr std::string_view kFunctors[] = {"ToE4M3", "FromE4M3", "E4M3OfE5M2",
                                            "ToE5M2", "FromE5M2", "E5M2OfE4M3"};
  return {.kernel = kernel,
          .file = "gemops/engines/map/float8-inl.h",
          .functor = kFunctors[kernel.index],
          .dtype = DType::kFloat32,
          .read_as = {DType::kFloat32}};
}

absl::Status LaunchCopy(const Stream& stream, Iteration& copy) {
  return Launch(Prepare(copy), stream, copy);
}

absl::Status LaunchCopy(const Stream& stream, const View& source,
                        const MutableView& out, Batch* batch) {
  GEMOPS_IF_VENDOR(stream, Offer(stream, RowCall(kCopyRow, "copy", source,
                                                 out.dtype(), Output(out))));
  if (out.numel() == 0) return absl::OkStatus();
  Iteration copy = IterateCopy(source, out);
  if (batch == nullptr) return LaunchCopy(stream, copy);
  return batch->Add(Prepare(copy), stream, copy, {&out, &source});
}

absl::Status LaunchFill(const Stream& stream, const View& value,
                        const MutableView& out, Batch* batch) {
  if (out.numel() == 0) return absl::OkStatus();
  // A fill is a copy whose source is an immediate: one element stored in the
  // iteration itself.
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
