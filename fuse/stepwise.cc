#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/fixed_array.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/engine.h"
#include "gemops/index/read.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/map/copy.h"

namespace gemops::fuse {
namespace {

using enum Instruction::Kind;

// An instruction's elements in memory, or else its number.
struct Held {
  DType dtype = DType::kBool;
  std::byte* data = nullptr;
  Dims strides = {};
  const Immediate* number = nullptr;
  std::unique_ptr<Scratch> scratch = nullptr;
};

class Stepper {
 public:
  Stepper(const Program& program, const Stream& stream, Buffers buffers,
          const FoldLauncher* fold)
      : program_(program),
        all_(program.instructions),
        stream_(stream),
        buffers_(buffers),
        fold_(fold),
        held_(all_.size()),
        last_uses_(all_.size(), 0) {
    for (size_t i = 0; i < all_.size(); ++i) {
      for (const int operand : all_[i].operands) last_uses_[operand] = i;
    }
  }

  absl::Status Run() {
    for (size_t i = 0; i < all_.size(); ++i) {
      GEMOPS_RETURN_IF_ERROR(Run(i));
      for (const int operand : all_[i].operands) {
        if (last_uses_[operand] == i) held_[operand].scratch.reset();
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Run(size_t i) {
    const Instruction& own = all_[i];
    Held& result = held_[i];
    if (own.kind == kNumber) {
      result = {.dtype = own.dtype, .number = &own.number};
    } else if (own.kind == kLoad && !own.gathers()) {
      result = InMemory(own);
    } else if (own.kind == kFold) {
      return Fold(own, result);
    } else if (own.kind == kStore) {
      if (i > 0 && GoesStraightToItsStore(i - 1)) return absl::OkStatus();
      return Copy(held_[own.operands[0]], InMemory(own));
    } else {
      if (GoesStraightToItsStore(i)) {
        result = InMemory(all_[i + 1]);
      } else {
        GEMOPS_RETURN_IF_ERROR(Allocate(own.dtype, own.varies, result));
      }
      if (own.gathers()) return Gather(own, result);
      return own.kind == kCast ? Copy(held_[own.operands[0]], result)
                               : Step(own, result);
    }
    return absl::OkStatus();
  }

  bool GoesStraightToItsStore(size_t i) const {
    return all_[i].computes() && last_uses_[i] == i + 1 &&
           all_[i + 1].kind == kStore;
  }

  Held InMemory(const Instruction& own) const {
    return {own.dtype, buffers_[own.access.node] + own.access.offset,
            own.access.strides};
  }

  // Dense over `axes`. Returns the bytes that they span.
  int64_t LayOut(DType dtype, uint64_t axes, Held& held) const {
    held.dtype = dtype;
    int64_t bytes = SizeOf(dtype);
    for (int axis = 0; axis < program_.rank(); ++axis) {
      const bool moves = (axes >> axis & 1) != 0;
      held.strides.push_back(moves ? bytes : 0);
      if (moves) bytes *= program_.sizes[axis];
    }
    return bytes;
  }

  absl::Status Allocate(DType dtype, uint64_t axes, Held& held) const {
    held.scratch = std::make_unique<Scratch>(stream_);
    GEMOPS_RETURN_IF_ERROR(held.scratch->Allocate(LayOut(dtype, axes, held)));
    held.data = held.scratch->data();
    return absl::OkStatus();
  }

  // Fills the slots, whose `read_as` is set, and the loop over the first.
  void Iterate(absl::Span<const Held* const> slots,
               Iteration& iteration) const {
    for (size_t s = 0; s < slots.size(); ++s) {
      Slot& slot = iteration.slots[s];
      if (slots[s]->number != nullptr) {
        slot.role = Slot::Role::kImmediate;
        slot.dtype = slot.read_as;
        cpu::Cast(slots[s]->number, slots[s]->dtype, &slot.immediate,
                  slot.dtype, 1);
        continue;
      }
      const bool is_output = std::cmp_less(s, iteration.outputs);
      slot.role = is_output ? Slot::Role::kOutput : Slot::Role::kInput;
      slot.dtype = slots[s]->dtype;
      slot.data = slots[s]->data;
      if (is_output) slot.read_as = slot.dtype;
    }
    for (int axis = 0; axis < program_.rank(); ++axis) {
      if (slots[0]->strides[axis] == 0) continue;
      NestAxis own = {program_.sizes[axis], {}};
      for (size_t s = 0; s < slots.size(); ++s) {
        if (slots[s]->number == nullptr) {
          own.stride[s] = slots[s]->strides[axis];
        }
      }
      iteration.loop.Append(own);
    }
    SortNest(iteration, iteration.loop, kResultSlot);
  }

  absl::Status Copy(const Held& from, const Held& to) const {
    Iteration copy;
    copy.dtype = copy.slots[kSourceSlot].read_as = from.dtype;
    Iterate({&to, &from}, copy);
    return LaunchCopy(stream_, copy);
  }

  absl::Status Step(const Instruction& step, const Held& result) const {
    const Arithmetic& arithmetic = step.arithmetic;
    Iteration iteration;
    iteration.dtype = arithmetic.dtype;
    iteration.outputs = arithmetic.outputs;
    iteration.inputs = static_cast<int>(step.operands.size());
    iteration.parameter_count = arithmetic.parameter_count;
    std::ranges::copy(arithmetic.parameters, iteration.parameters);

    absl::InlinedVector<const Held*, kMaxSlots> slots = {&result};
    Held unwanted;
    if (arithmetic.outputs == 2) {
      uint64_t axes = 0;
      for (int axis = 0; axis < program_.rank(); ++axis) {
        axes |= uint64_t{result.strides[axis] != 0} << axis;
      }
      GEMOPS_RETURN_IF_ERROR(Allocate(arithmetic.dtype, axes, unwanted));
      slots.insert(slots.end() - step.output, &unwanted);
    }
    for (size_t i = 0; i < step.operands.size(); ++i) {
      iteration.slots[slots.size()].read_as = arithmetic.read_as[i];
      slots.push_back(&held_[step.operands[i]]);
    }
    Iterate(slots, iteration);
    if (arithmetic.selects) {
      MoveBitsIfNothingConverts(iteration, arithmetic.conditions);
    }
    return Launch(arithmetic.kernel, stream_, iteration);
  }

  absl::Status Gather(const Instruction& load, const Held& result) const {
    index::Selection selection;
    for (int axis = 0; axis < program_.rank(); ++axis) {
      selection.sizes.push_back(result.strides[axis] != 0 ? program_.sizes[axis]
                                                          : 1);
      selection.table_dims.push_back(axis);
    }
    const auto view_of = [&](const Held& held, DimSpan sizes) {
      Dims strides = held.strides;
      for (int64_t& stride : strides) stride /= SizeOf(held.dtype);
      return MutableView(held.data, held.dtype, sizes, strides,
                         stream_.device());
    };
    selection.keys.push_back(
        {view_of(held_[load.operands[0]], selection.sizes), program_.rank()});
    selection.wraps = load.bounds.wraps;
    Held table = InMemory(load);
    table.strides.push_back(load.bounds.stride);
    return index::Read(stream_,
                       view_of(table, Inserted(selection.sizes, program_.rank(),
                                               load.bounds.size)),
                       selection, view_of(result, selection.sizes));
  }

  absl::Status Fold(const Instruction& fold, Held& totals) const {
    const Held* elements = &held_[fold.operands[0]];
    Held dense;
    if (elements->scratch == nullptr ||
        all_[fold.operands[0]].varies != program_.all_axes()) {
      GEMOPS_RETURN_IF_ERROR(Allocate(fold.dtype, program_.all_axes(), dense));
      GEMOPS_RETURN_IF_ERROR(Copy(*elements, dense));
      elements = &dense;
    }
    if (fold.access.node < 0) {
      GEMOPS_RETURN_IF_ERROR(Allocate(fold.dtype, fold.varies, totals));
    } else {
      LayOut(fold.dtype, fold.varies, totals);
      totals.data = buffers_[fold.access.node];
    }
    return (*fold_)(fold.merge, elements->data, totals.data);
  }

  const Program& program_;
  const std::vector<Instruction>& all_;
  const Stream& stream_;
  const Buffers buffers_;
  const FoldLauncher* const fold_;
  absl::FixedArray<Held, 8> held_;
  absl::FixedArray<size_t, 8> last_uses_;
};

}  // namespace

absl::Status RunStepwise(const Program& program, const Stream& stream,
                         Buffers buffers, const FoldLauncher* fold) {
  return Stepper(program, stream, buffers, fold).Run();
}

}  // namespace gemops::fuse
