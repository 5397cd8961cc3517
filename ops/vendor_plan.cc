#include "gemops/ops/vendor_plan.h"

#include <array>
#include <cstring>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/plan.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/promote.h"

namespace gemops {
namespace {

// For each of a plan's slots, the iteration's.
using SlotMap = std::array<int, kSlots>;

bool FillLoop(const Nest& nest, const SlotMap& from, Loop& loop) {
  for (const NestAxis& wide : nest) {
    Axis& axis = loop.axes[loop.rank++];
    axis.size = wide.size;
    for (int s = 0; s < kSlots; ++s) {
      axis.stride[s] = wide.stride[from[s]];
      if (axis.stride[s] < 0) return false;
    }
  }
  return true;
}

bool FillPlan(const Iteration& iteration, Plan& plan) {
  if (!iteration.reduces && (iteration.outputs > 1 || iteration.inputs > 2 ||
                             iteration.parameter_count > 1)) {
    return false;
  }
  const SlotMap from = iteration.reduces
                           ? SlotMap{kValuesSlot, kFoldedSlot, kIndicesSlot}
                           : SlotMap{0, 1, 2};
  plan.dtype = iteration.dtype;
  plan.finish = iteration.finish;
  for (int s = 0; s < kSlots; ++s) plan.slots[s] = iteration.slots[from[s]];
  if (iteration.parameter_count == 1) {
    const DType dtype = IsHalf(plan.dtype) ? DType::kFloat32 : plan.dtype;
    plan.parameter = {Slot::Role::kImmediate, dtype, dtype, nullptr,
                      iteration.parameters[0]};
  }
  return FillLoop(iteration.loop, from, plan.loop) &&
         FillLoop(iteration.reduced, from, plan.reduced);
}

// Gives a float32 immediate the plan's 16-bit dtype, if that changes no value.
bool NarrowExactly(Slot& slot, DType dtype) {
  if (slot.role != Slot::Role::kImmediate || slot.dtype == dtype) return false;
  const auto narrow = [&]<class Half>(Half) {
    float wide = 0;
    std::memcpy(&wide, &slot.immediate, sizeof(wide));
    const Half half(wide);
    if (static_cast<float>(half) != wide) return false;
    slot = {Slot::Role::kImmediate, dtype, dtype};
    std::memcpy(&slot.immediate, &half, sizeof(half));
    return true;
  };
  return dtype == DType::kFloat16 ? narrow(Float16()) : narrow(BFloat16());
}

}  // namespace

absl::Status OfferToVendor(std::string_view kernel, const Stream& stream,
                           const Iteration& iteration) {
  Plan plan;
  if (!FillPlan(iteration, plan)) return absl::UnimplementedError("");
  const auto ask = [&](std::string_view name) {
    return StreamInternals::queue(stream).Launch(name, plan,
                                                 stream.allocator());
  };
  if (!IsHalf(plan.dtype)) return ask(kernel);

  // A vendor's kernel may know numbers only in the plan's dtype.
  if (iteration.parameter_count == 1 &&
      !NarrowExactly(plan.parameter, plan.dtype)) {
    return ask(absl::StrCat(kernel, "_wide"));
  }
  absl::Status status = ask(kernel);
  bool narrowed = false;
  for (Slot& slot : plan.slots) narrowed |= NarrowExactly(slot, plan.dtype);
  return narrowed && absl::IsUnimplemented(status) ? ask(kernel) : status;
}

}  // namespace gemops
