#include "gemops/fuse/kernel/stepwise.h"

#include <algorithm>
#include <array>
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
#include "gemops/shape/arange.h"

namespace gemops::fuse {
namespace {

using enum Opcode;

constexpr int64_t kOperandsPerScratchByte = 16;
// Smaller slabs would spend their time launching kernels.
constexpr int64_t kLeastScratchBudget = 4 << 20;

// Where an instruction's value is: in memory, or else one number.
struct Storage {
  DType dtype = DType::kBool;
  std::byte* data = nullptr;
  Dims strides = {};
  const int64_t* number = nullptr;
  std::unique_ptr<Scratch> scratch = nullptr;
};

// The bytes of memory that a load or a store can reach.
int64_t ReachOf(const Kernel& kernel, const Instruction& each) {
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
    add_axis(kernel.sizes[axis], each.access.strides[axis]);
  }
  if (each.opcode == kGather) {
    add_axis(BoundsOf(each).size, BoundsOf(each).stride);
  }
  return bytes;
}

std::vector<Lifetime> LifetimesOf(const Kernel& kernel) {
  const size_t count = kernel.instructions.size();
  return FindLifetimes(
      count, count, [&](int i) { return kernel.instructions[i].operands; },
      [](int i) { return std::array{i}; });
}

}  // namespace

// One run of a kernel.
class Stepwise::Stepper {
 public:
  Stepper(const Stepwise& owner, const Stream& stream, Buffers buffers,
          const ReductionLauncher* reduction)
      : owner_(owner),
        kernel_(owner.kernel_),
        all_(kernel_.instructions),
        stream_(stream),
        buffers_(buffers),
        launch_reduction_(reduction),
        values_(all_.size()) {}

  absl::Status Run(const Slab& slab) {
    slab_ = &slab;
    for (const Box& box : slab.boxes) {
      box_ = &box;
      for (size_t i = 0; i < all_.size(); ++i) {
        GEMOPS_RETURN_IF_ERROR(Run(i));
        for (const int operand : all_[i].operands) {
          if (owner_.IsLastUse(operand, i)) values_[operand].scratch.reset();
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Run(size_t i) {
    const Instruction& own = all_[i];
    Storage& result = values_[i];
    if (own.opcode == kConstant) {
      result = {.dtype = own.dtype, .number = own.immediates.data()};
    } else if (own.opcode == kLoad) {
      result = InMemory(own);
    } else if (own.opcode == kReduce) {
      return Reduce(i);
    } else if (own.opcode == kStore) {
      if (i > 0 && owner_.GoesStraightToItsStore(i - 1)) {
        return absl::OkStatus();
      }
      return Copy(values_[own.operands[0]], InMemory(own));
    } else {
      if (owner_.GoesStraightToItsStore(i)) {
        result = InMemory(all_[i + 1]);
      } else {
        GEMOPS_RETURN_IF_ERROR(Allocate(own.dtype, own.varying_axes, result));
      }
      if (own.opcode == kIndex) return Index(own, result);
      if (own.opcode == kGather) return Gather(own, result);
      if (own.opcode == kPredicatedLoad) return PredicatedLoad(own, result);
      return own.opcode == kCast ? Copy(values_[own.operands[0]], result)
                                 : Step(own, result);
    }
    return absl::OkStatus();
  }

  // The bytes from the start of a node to the present box.
  int64_t OffsetOfBox(const Access& access) const {
    int64_t offset = access.offset;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      offset += box_->starts[axis] * access.strides[axis];
    }
    return offset;
  }

  // Where the present box lies in the node that `own` loads or stores.
  Storage InMemory(const Instruction& own) const {
    return {own.dtype, buffers_[own.access.node] + OffsetOfBox(own.access),
            own.access.strides};
  }

  // Dense over `axes` of the present box. Returns the bytes that they span.
  int64_t LayOut(DType dtype, uint64_t axes, Storage& held) const {
    held.dtype = dtype;
    held.strides.clear();
    int64_t bytes = SizeOf(dtype);
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      const bool moves = (axes >> axis & 1) != 0;
      held.strides.push_back(moves ? bytes : 0);
      if (moves) bytes *= box_->sizes[axis];
    }
    return bytes;
  }

  absl::Status Allocate(DType dtype, uint64_t axes, Storage& held) const {
    held.scratch = std::make_unique<Scratch>(stream_);
    GEMOPS_RETURN_IF_ERROR(held.scratch->Allocate(LayOut(dtype, axes, held)));
    held.data = held.scratch->data();
    return absl::OkStatus();
  }

  // Fills the slots, whose `read_as` is set, and the loop over the first.
  void Iterate(absl::Span<const Storage* const> slots,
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
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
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

  absl::Status Copy(const Storage& from, const Storage& to) const {
    Iteration copy;
    copy.dtype = copy.slots[kSourceSlot].read_as = from.dtype;
    Iterate({&to, &from}, copy);
    return LaunchCopy(stream_, copy);
  }

  absl::Status Step(const Instruction& step, const Storage& result) const {
    const Arithmetic& arithmetic = step.arithmetic;
    Iteration iteration;
    iteration.dtype = arithmetic.dtype;
    iteration.outputs = arithmetic.outputs;
    iteration.inputs = static_cast<int>(step.operands.size());
    SetParameters(step, iteration);

    absl::InlinedVector<const Storage*, kMaxSlots> slots = {&result};
    Storage unwanted;
    if (arithmetic.outputs == 2) {
      uint64_t axes = 0;
      for (int axis = 0; axis < kernel_.rank(); ++axis) {
        axes |= uint64_t{result.strides[axis] != 0} << axis;
      }
      GEMOPS_RETURN_IF_ERROR(Allocate(arithmetic.dtype, axes, unwanted));
      slots.insert(slots.end() - step.output, &unwanted);
    }
    for (size_t i = 0; i < step.operands.size(); ++i) {
      iteration.slots[slots.size()].read_as = arithmetic.read_as[i];
      slots.push_back(&values_[step.operands[i]]);
    }
    Iterate(slots, iteration);
    if (arithmetic.selects) {
      MoveBitsIfNothingConverts(iteration, arithmetic.conditions);
    }
    return Launch(arithmetic.kernel, stream_, iteration);
  }

  // Copies the operand, and then the part of the present box that is in memory.
  absl::Status PredicatedLoad(const Instruction& load, const Storage& result) {
    GEMOPS_RETURN_IF_ERROR(Copy(values_[load.operands[0]], result));
    Box inside = *box_;
    Storage to = {result.dtype, result.data, result.strides};
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      const auto [begin, end] = WindowOf(load, axis);
      const int64_t start = box_->starts[axis];
      inside.starts[axis] = std::max(start, begin);
      inside.sizes[axis] =
          std::min(start + box_->sizes[axis], end) - inside.starts[axis];
      if (inside.sizes[axis] <= 0) return absl::OkStatus();
      to.data += (inside.starts[axis] - start) * to.strides[axis];
    }
    const Box* const whole = std::exchange(box_, &inside);
    absl::Status status = Copy(InMemory(load), to);
    box_ = whole;
    return status;
  }

  // Counts from the box's least index to its greatest, and copies from those.
  absl::Status Index(const Instruction& index, const Storage& result) const {
    const int64_t first = OffsetOfBox(index.access);
    int64_t least = first;
    int64_t greatest = first;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      const int64_t reach =
          (box_->sizes[axis] - 1) * index.access.strides[axis];
      (reach < 0 ? least : greatest) += reach;
    }
    const int64_t size = SizeOf(index.dtype);
    GEMOPS_DECLARE_OR_RETURN(ramp, Arange(stream_, least / size,
                                          greatest / size + 1, 1, index.dtype));
    std::byte* const data = static_cast<std::byte*>(MutableView(ramp).data());
    return Copy({index.dtype, data + (first - least), index.access.strides},
                result);
  }

  absl::Status Gather(const Instruction& load, const Storage& result) const {
    const index::Bounds bounds = BoundsOf(load);
    index::Selection selection;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      selection.sizes.push_back(result.strides[axis] != 0 ? box_->sizes[axis]
                                                          : 1);
      selection.table_dims.push_back(axis);
    }
    const auto view_of = [&](const Storage& held, DimSpan sizes) {
      Dims strides = held.strides;
      for (int64_t& stride : strides) stride /= SizeOf(held.dtype);
      return MutableView(held.data, held.dtype, sizes, strides,
                         stream_.device());
    };
    selection.keys.push_back(
        {view_of(values_[load.operands[0]], selection.sizes), kernel_.rank()});
    selection.wraps = bounds.wraps;
    Storage table = InMemory(load);
    table.strides.push_back(bounds.stride);
    return index::Read(
        stream_,
        view_of(table, Inserted(selection.sizes, kernel_.rank(), bounds.size)),
        selection, view_of(result, selection.sizes));
  }

  // Reduces once the slab's last box has given its elements.
  absl::Status Reduce(size_t i) {
    const Instruction& reduction = all_[i];
    if (kernel_.column_piece > 0 && !reduction.sums_columns) {
      return ReduceRowsOfBox(reduction, values_[i]);
    }
    if (slab_->boxes.size() == 1 && owner_.HasDenseOperand(reduction)) {
      return ReduceSlab(reduction, values_[reduction.operands[0]].data,
                        values_[i]);
    }
    const auto [entry, is_first_box] = staged_.try_emplace(i, stream_);
    Scratch& elements = entry->second;
    if (is_first_box) {
      GEMOPS_RETURN_IF_ERROR(elements.Allocate(
          slab_->kept.count * slab_->reduced.count * SizeOf(reduction.dtype)));
    }
    GEMOPS_RETURN_IF_ERROR(Copy(values_[reduction.operands[0]],
                                BoxWithin(reduction.dtype, elements.data())));
    if (box_ != &slab_->boxes.back()) return absl::OkStatus();
    GEMOPS_RETURN_IF_ERROR(ReduceSlab(reduction, elements.data(), values_[i]));
    staged_.erase(entry);
    return absl::OkStatus();
  }

  // For a kernel whose slabs are cut for the sums of its columns.
  absl::Status ReduceRowsOfBox(const Instruction& reduction,
                               Storage& totals) const {
    const Storage* elements = &values_[reduction.operands[0]];
    Storage dense;
    if (!owner_.HasDenseOperand(reduction)) {
      GEMOPS_RETURN_IF_ERROR(
          Allocate(reduction.dtype, kernel_.all_axes(), dense));
      GEMOPS_RETURN_IF_ERROR(Copy(*elements, dense));
      elements = &dense;
    }
    const Range& rows = box_->reduced;
    if (reduction.access.node < 0) {
      GEMOPS_RETURN_IF_ERROR(
          Allocate(reduction.dtype, reduction.varying_axes, totals));
    } else {
      LayOut(reduction.dtype, reduction.varying_axes, totals);
      totals.data = buffers_[reduction.access.node] +
                    rows.first * SizeOf(reduction.dtype);
    }
    return (*launch_reduction_)({reduction.reduce_op, reduction.dtype,
                                 elements->data, Traversal::kRows, rows.count,
                                 kernel_.piece, totals.data});
  }

  // Where the present box lies among the dense elements of its slab.
  Storage BoxWithin(DType dtype, std::byte* elements) const {
    Storage box;
    LayOut(dtype, kernel_.all_axes(), box);
    const int64_t before = box_->reduced.first - slab_->reduced.first;
    box.data = elements + before * slab_->kept.count * SizeOf(dtype);
    return box;
  }

  absl::Status ReduceSlab(const Instruction& reduction,
                          const std::byte* elements, Storage& totals) const {
    const Range& kept = slab_->kept;
    const Range& reduced = slab_->reduced;
    const bool by_rows = !kernel_.ReducesColumns(reduction);
    const int64_t piece = by_rows ? kernel_.piece : kernel_.ColumnPiece();
    const auto reduce_into = [&](std::byte* data) {
      return (*launch_reduction_)(
          {reduction.reduce_op, reduction.dtype, elements,
           by_rows ? Traversal::kRows : Traversal::kColumns,
           (by_rows ? kept : reduced).count, (by_rows ? reduced : kept).count,
           data});
    };
    if (reduction.access.node < 0) {
      GEMOPS_RETURN_IF_ERROR(
          Allocate(reduction.dtype, reduction.varying_axes, totals));
      return reduce_into(totals.data);
    }

    // The node has the whole kernel's totals, as [pieces, kept].
    const int64_t all_kept = owner_.slabs_.kept_count();
    const int64_t first = reduced.first / piece * all_kept + kept.first;
    const int64_t pieces = (reduced.count - 1) / piece + 1;
    LayOut(reduction.dtype, reduction.varying_axes, totals);
    totals.data =
        buffers_[reduction.access.node] + first * SizeOf(reduction.dtype);
    if (pieces == 1 || kept.count == all_kept) return reduce_into(totals.data);

    // The slab's totals have gaps between them there.
    Scratch dense(stream_);
    GEMOPS_RETURN_IF_ERROR(
        dense.Allocate(pieces * kept.count * SizeOf(reduction.dtype)));
    GEMOPS_RETURN_IF_ERROR(reduce_into(dense.data()));
    const Dims sizes = {pieces, kept.count};
    return LaunchCopy(
        stream_, View(dense.data(), reduction.dtype, sizes, stream_.device()),
        MutableView(totals.data, reduction.dtype, sizes, {all_kept, 1},
                    stream_.device()));
  }

  const Stepwise& owner_;
  const Kernel& kernel_;
  const std::vector<Instruction>& all_;
  const Stream& stream_;
  const Buffers buffers_;
  const ReductionLauncher* const launch_reduction_;
  const Slab* slab_ = nullptr;
  const Box* box_ = nullptr;
  absl::FixedArray<Storage, 8> values_;
  // For each reduction that is under way, a dense copy of the slab's elements.
  std::map<size_t, Scratch> staged_;
};

int64_t ScratchBudget(const Kernel& kernel) {
  // A node that is read in several ways is still in memory only once.
  std::map<int, int64_t> reaches;
  for (const Instruction& each : kernel.instructions) {
    if (each.access.node < 0) continue;
    int64_t& reach = reaches[each.access.node];
    reach = std::max(reach, ReachOf(kernel, each));
  }
  int64_t operands = 0;
  for (const auto& [node, reach] : reaches) operands += reach;
  return std::max(operands / kOperandsPerScratchByte, kLeastScratchBudget);
}

Stepwise::Stepwise(const Kernel& kernel, int64_t budget)
    : kernel_(kernel),
      lifetimes_(LifetimesOf(kernel)),
      slabs_(kernel, CountOf(kernel.sizes)),
      first_slab_(slabs_.First()) {
  // Temporaries that are broadcast do not shrink in proportion to a slab, so
  // this searches for its size.
  int64_t most_elements = CountOf(kernel.sizes);
  while (most_elements > 1 && PeakBytes() > budget) {
    most_elements -= (most_elements + 7) / 8;
    slabs_ = Slabs(kernel, most_elements);
    first_slab_ = slabs_.First();
  }
}

absl::Status Stepwise::Run(const Stream& stream, Buffers buffers,
                           const ReductionLauncher* reduction) const {
  Stepper stepper(*this, stream, buffers, reduction);
  if (first_slab_.kept.count == slabs_.kept_count() &&
      first_slab_.reduced.count == slabs_.reduced_count()) {
    return stepper.Run(first_slab_);
  }
  return slabs_.ForEach([&](const Slab& slab) { return stepper.Run(slab); });
}

bool Stepwise::GoesStraightToItsStore(size_t i) const {
  const std::vector<Instruction>& all = kernel_.instructions;
  return all[i].computes() && IsLastUse(i, i + 1) &&
         all[i + 1].opcode == kStore;
}

bool Stepwise::HasDenseOperand(const Instruction& reduction) const {
  const Instruction& operand = kernel_.instructions[reduction.operands[0]];
  return operand.computes() && operand.varying_axes == kernel_.all_axes();
}

int64_t Stepwise::PeakBytes() const {
  const std::vector<Instruction>& all = kernel_.instructions;
  const Slab& slab = first_slab_;
  const auto bytes_of = [&](DType dtype, uint64_t axes) {
    int64_t bytes = SizeOf(dtype);
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      if ((axes >> axis & 1) != 0) bytes *= slab.boxes.front().sizes[axis];
    }
    return bytes;
  };
  // A later slab may have several boxes, even if the first has one.
  const int reduced_rank = KeepsOuterSide(kernel_)
                               ? kernel_.inner_rank
                               : kernel_.rank() - kernel_.inner_rank;
  const bool may_have_several_boxes =
      reduced_rank > 1 && slab.reduced.count < slabs_.reduced_count();

  std::vector<int64_t> held(all.size(), 0);
  int64_t live = 0;
  int64_t peak = 0;
  int64_t across_boxes = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    const Instruction& each = all[i];
    int64_t during_step = 0;
    if (each.opcode == kReduce) {
      held[i] = bytes_of(each.dtype, each.varying_axes);
      const int64_t staged =
          slab.kept.count * slab.reduced.count * SizeOf(each.dtype);
      if (may_have_several_boxes) {
        across_boxes += staged;
      } else if (!HasDenseOperand(each)) {
        during_step = staged;
      }
    } else if (each.computes() && !GoesStraightToItsStore(i)) {
      held[i] = bytes_of(each.dtype, each.varying_axes);
    }
    if (each.opcode == kMap && each.arithmetic.outputs == 2) {
      during_step = bytes_of(each.arithmetic.dtype, kernel_.all_axes());
    }
    live += held[i];
    peak = std::max(peak, live + during_step);
    for (const int operand : each.operands) {
      if (IsLastUse(operand, i)) live -= std::exchange(held[operand], 0);
    }
  }
  return peak + across_boxes;
}

}  // namespace gemops::fuse
