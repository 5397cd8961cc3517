#include "gemops/fuse/stepwise.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/index/read.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

using enum Instruction::Kind;

constexpr int64_t kOperandsPerScratchByte = 16;
// Smaller slabs would spend their time launching kernels.
constexpr int64_t kLeastScratchBudget = 4 << 20;

constexpr int64_t kFloatBytes = sizeof(float);

// An instruction's elements in memory, or else its number.
struct Held {
  DType dtype = DType::kBool;
  std::byte* data = nullptr;
  Dims strides = {};
  const Immediate* number = nullptr;
  std::unique_ptr<Scratch> scratch = nullptr;
};

// The bytes of memory that a load or a store can reach.
int64_t ReachOf(const Program& program, const Instruction& each) {
  const int64_t element = SizeOf(each.dtype);
  int64_t span = element;
  int64_t bytes = element;
  const auto add_axis = [&](int64_t size, int64_t stride) {
    if (stride == 0 || size == 0) return;
    span += (size - 1) * std::abs(stride);
    // Elements may overlap, and then there are fewer bytes than this product.
    bytes = bytes > span / size ? span : bytes * size;
  };
  for (size_t axis = 0; axis < each.access.strides.size(); ++axis) {
    add_axis(program.sizes[axis], each.access.strides[axis]);
  }
  if (each.gathers()) add_axis(each.bounds.size, each.bounds.stride);
  return bytes;
}

}  // namespace

// One run of a program.
class Stepwise::Stepper {
 public:
  Stepper(const Stepwise& plan, const Stream& stream, Buffers buffers,
          const FoldLauncher* fold)
      : plan_(plan),
        program_(plan.program_),
        all_(program_.instructions),
        stream_(stream),
        buffers_(buffers),
        fold_(fold),
        held_(all_.size()) {}

  absl::Status Run(const Slab& slab) {
    slab_ = &slab;
    for (const Box& box : slab.boxes) {
      box_ = &box;
      for (size_t i = 0; i < all_.size(); ++i) {
        GEMOPS_RETURN_IF_ERROR(Run(i));
        for (const int operand : all_[i].operands) {
          if (plan_.last_uses_[operand] == i) held_[operand].scratch.reset();
        }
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
      return Fold(i);
    } else if (own.kind == kStore) {
      if (i > 0 && plan_.GoesStraightToItsStore(i - 1)) return absl::OkStatus();
      return Copy(held_[own.operands[0]], InMemory(own));
    } else {
      if (plan_.GoesStraightToItsStore(i)) {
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

  // Where the present box lies in the node that `own` loads or stores.
  Held InMemory(const Instruction& own) const {
    const Access& access = own.access;
    int64_t offset = access.offset;
    for (int axis = 0; axis < program_.rank(); ++axis) {
      offset += box_->starts[axis] * access.strides[axis];
    }
    return {own.dtype, buffers_[access.node] + offset, access.strides};
  }

  // Dense over `axes` of the present box. Returns the bytes that they span.
  int64_t LayOut(DType dtype, uint64_t axes, Held& held) const {
    held.dtype = dtype;
    held.strides.clear();
    int64_t bytes = SizeOf(dtype);
    for (int axis = 0; axis < program_.rank(); ++axis) {
      const bool moves = (axes >> axis & 1) != 0;
      held.strides.push_back(moves ? bytes : 0);
      if (moves) bytes *= box_->sizes[axis];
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
      NestAxis own = {box_->sizes[axis], {}};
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
      selection.sizes.push_back(result.strides[axis] != 0 ? box_->sizes[axis]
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

  // Folds once the slab's last box has given its elements.
  absl::Status Fold(size_t i) {
    const Instruction& fold = all_[i];
    if (slab_->boxes.size() == 1 && plan_.HasDenseOperand(fold)) {
      return FoldSlab(fold, held_[fold.operands[0]].data, held_[i]);
    }
    const auto [entry, is_first_box] = staged_.try_emplace(i, stream_);
    Scratch& elements = entry->second;
    if (is_first_box) {
      GEMOPS_RETURN_IF_ERROR(elements.Allocate(
          slab_->kept.count * slab_->folded.count * kFloatBytes));
    }
    GEMOPS_RETURN_IF_ERROR(
        Copy(held_[fold.operands[0]], BoxWithin(elements.data())));
    if (box_ != &slab_->boxes.back()) return absl::OkStatus();
    GEMOPS_RETURN_IF_ERROR(FoldSlab(fold, elements.data(), held_[i]));
    staged_.erase(entry);
    return absl::OkStatus();
  }

  // Where the present box lies among the dense float32 elements of its slab.
  Held BoxWithin(std::byte* elements) const {
    Held box;
    LayOut(DType::kFloat32, program_.all_axes(), box);
    const int64_t before = box_->folded.first - slab_->folded.first;
    box.data = elements + before * slab_->kept.count * kFloatBytes;
    return box;
  }

  absl::Status FoldSlab(const Instruction& fold, const std::byte* elements,
                        Held& totals) const {
    const Range& kept = slab_->kept;
    const Range& folded = slab_->folded;
    const auto fold_into = [&](std::byte* data) {
      const bool by_rows = program_.form == Form::kRows;
      return (*fold_)({fold.merge, elements, (by_rows ? kept : folded).count,
                       (by_rows ? folded : kept).count, data});
    };
    if (fold.access.node < 0) {
      GEMOPS_RETURN_IF_ERROR(Allocate(fold.dtype, fold.varies, totals));
      return fold_into(totals.data);
    }

    // The node has the whole program's totals, as [pieces, kept].
    const int64_t all_kept = plan_.slabs_.kept_count();
    const int64_t first = folded.first / program_.piece * all_kept + kept.first;
    const int64_t pieces = (folded.count - 1) / program_.piece + 1;
    LayOut(fold.dtype, fold.varies, totals);
    totals.data = buffers_[fold.access.node] + first * kFloatBytes;
    if (pieces == 1 || kept.count == all_kept) return fold_into(totals.data);

    // The slab's totals have gaps between them there.
    Scratch dense(stream_);
    GEMOPS_RETURN_IF_ERROR(dense.Allocate(pieces * kept.count * kFloatBytes));
    GEMOPS_RETURN_IF_ERROR(fold_into(dense.data()));
    const Dims sizes = {pieces, kept.count};
    return LaunchCopy(stream_,
                      View(dense.data(), fold.dtype, sizes, stream_.device()),
                      MutableView(totals.data, fold.dtype, sizes, {all_kept, 1},
                                  stream_.device()));
  }

  const Stepwise& plan_;
  const Program& program_;
  const std::vector<Instruction>& all_;
  const Stream& stream_;
  const Buffers buffers_;
  const FoldLauncher* const fold_;
  const Slab* slab_ = nullptr;
  const Box* box_ = nullptr;
  absl::FixedArray<Held, 8> held_;
  // For each fold that is under way, a dense copy of the slab's elements.
  std::map<size_t, Scratch> staged_;
};

int64_t ScratchBudget(const Program& program) {
  // A node that is read in several ways is still in memory only once.
  std::map<int, int64_t> reaches;
  for (const Instruction& each : program.instructions) {
    if (each.access.node < 0) continue;
    int64_t& reach = reaches[each.access.node];
    reach = std::max(reach, ReachOf(program, each));
  }
  int64_t operands = 0;
  for (const auto& [node, reach] : reaches) operands += reach;
  return std::max(operands / kOperandsPerScratchByte, kLeastScratchBudget);
}

Stepwise::Stepwise(const Program& program, int64_t budget)
    : program_(program),
      last_uses_(program.instructions.size(), 0),
      slabs_(program, CountOf(program.sizes)),
      first_slab_(slabs_.First()) {
  for (size_t i = 0; i < last_uses_.size(); ++i) {
    for (const int operand : program.instructions[i].operands) {
      last_uses_[operand] = i;
    }
  }
  // Temporaries that are broadcast do not shrink in proportion to a slab, so
  // this searches for its size.
  int64_t most_elements = CountOf(program.sizes);
  while (most_elements > 1 && PeakBytes() > budget) {
    most_elements -= (most_elements + 7) / 8;
    slabs_ = Slabs(program, most_elements);
    first_slab_ = slabs_.First();
  }
}

absl::Status Stepwise::Run(const Stream& stream, Buffers buffers,
                           const FoldLauncher* fold) const {
  Stepper stepper(*this, stream, buffers, fold);
  if (first_slab_.kept.count == slabs_.kept_count() &&
      first_slab_.folded.count == slabs_.folded_count()) {
    return stepper.Run(first_slab_);
  }
  return slabs_.ForEach([&](const Slab& slab) { return stepper.Run(slab); });
}

bool Stepwise::GoesStraightToItsStore(size_t i) const {
  const std::vector<Instruction>& all = program_.instructions;
  return all[i].computes() && last_uses_[i] == i + 1 &&
         all[i + 1].kind == kStore;
}

bool Stepwise::HasDenseOperand(const Instruction& fold) const {
  const Instruction& operand = program_.instructions[fold.operands[0]];
  return operand.computes() && operand.varies == program_.all_axes();
}

int64_t Stepwise::PeakBytes() const {
  const std::vector<Instruction>& all = program_.instructions;
  const Slab& slab = first_slab_;
  const auto bytes_of = [&](DType dtype, uint64_t axes) {
    int64_t bytes = SizeOf(dtype);
    for (int axis = 0; axis < program_.rank(); ++axis) {
      if ((axes >> axis & 1) != 0) bytes *= slab.boxes.front().sizes[axis];
    }
    return bytes;
  };
  const int64_t staged = slab.kept.count * slab.folded.count * kFloatBytes;
  // A later slab may have several boxes, even if the first has one.
  const int folded_rank = program_.form == Form::kRows
                              ? program_.inner_rank
                              : program_.rank() - program_.inner_rank;
  const bool may_have_several_boxes =
      folded_rank > 1 && slab.folded.count < slabs_.folded_count();

  std::vector<int64_t> held(all.size(), 0);
  int64_t live = 0;
  int64_t peak = 0;
  int64_t across_boxes = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    const Instruction& each = all[i];
    int64_t during_step = 0;
    if (each.kind == kFold) {
      held[i] = bytes_of(each.dtype, each.varies);
      if (may_have_several_boxes) {
        across_boxes += staged;
      } else if (!HasDenseOperand(each)) {
        during_step = staged;
      }
    } else if (each.computes() && !GoesStraightToItsStore(i)) {
      held[i] = bytes_of(each.dtype, each.varies);
    }
    if (each.kind == kStep && each.arithmetic.outputs == 2) {
      during_step = bytes_of(each.arithmetic.dtype, program_.all_axes());
    }
    live += held[i];
    peak = std::max(peak, live + during_step);
    for (const int operand : each.operands) {
      if (last_uses_[operand] == i) live -= std::exchange(held[operand], 0);
    }
  }
  return peak + across_boxes;
}

}  // namespace gemops::fuse
