#include "gemops/fuse/kernel/kernel.h"

#include <algorithm>
#include <bit>

#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

using enum Opcode;

// The pass along the rows in which a reduction or a store has its operand.
int PassOf(const Instruction& instruction) {
  return instruction.stage - (instruction.opcode == kReduce ? 1 : 0);
}

void DropAxis(Kernel& kernel, int axis) {
  kernel.sizes.erase(kernel.sizes.begin() + axis);
  kernel.inner_rank =
      std::max(kernel.inner_rank - (axis < kernel.inner_rank), 1);
  for (Instruction& each : kernel.instructions) {
    Dims& strides = each.access.strides;
    if (!strides.empty()) strides.erase(strides.begin() + axis);
    if (each.opcode != kPredicatedLoad) continue;
    const auto window = each.immediates.begin() + 2 * ptrdiff_t{axis};
    each.immediates.erase(window, window + 2);
  }
}

void MergeAxes(Kernel& kernel) {
  for (int axis = kernel.rank() - 1; axis >= 0 && kernel.rank() > 1; --axis) {
    if (kernel.sizes[axis] == 1) DropAxis(kernel, axis);
  }
  for (int axis = kernel.rank() - 1; axis > 0; --axis) {
    const auto continues = [&](const Instruction& each) {
      const Dims& strides = each.access.strides;
      if ((kernel.PredicatedAxes(each) >> (axis - 1) & 0b11) != 0) return false;
      return strides.empty() ||
             strides[axis] == strides[axis - 1] * kernel.sizes[axis - 1];
    };
    if ((kernel.traversal != Traversal::kMap && axis == kernel.inner_rank) ||
        !std::ranges::all_of(kernel.instructions, continues)) {
      continue;
    }
    kernel.sizes[axis - 1] *= kernel.sizes[axis];
    for (Instruction& each : kernel.instructions) {
      if (each.opcode == kPredicatedLoad) {
        each.immediates[2 * axis - 1] = kernel.sizes[axis - 1];
      }
    }
    DropAxis(kernel, axis);
  }
}

}  // namespace

void SetParameters(const Instruction& map, Iteration& iteration) {
  iteration.parameter_count = map.arithmetic.parameter_count;
  std::ranges::transform(
      map.immediates, iteration.parameters,
      [](int64_t bits) { return std::bit_cast<Immediate>(bits); });
}

int64_t Kernel::InnerCount() const {
  return CountOf(DimSpan(sizes).first(inner_rank));
}

int64_t Kernel::OuterCount() const {
  return CountOf(DimSpan(sizes).subspan(inner_rank));
}

int64_t Kernel::PieceCount() const {
  if (traversal == Traversal::kMap) return 1;
  return ((traversal == Traversal::kRows ? InnerCount() : OuterCount()) - 1) /
             piece +
         1;
}

uint64_t Kernel::PredicatedAxes(const Instruction& instruction) const {
  uint64_t axes = 0;
  for (int axis = 0; instruction.opcode == kPredicatedLoad && axis < rank();
       ++axis) {
    const auto [begin, end] = WindowOf(instruction, axis);
    if (end - begin < sizes[axis]) axes |= uint64_t{1} << axis;
  }
  return axes;
}

bool Kernel::EndsPass(const Instruction& instruction, int pass) const {
  return PassOf(instruction) == pass &&
         (instruction.opcode == kReduce ||
          (instruction.opcode == kStore && !IsPerRow(instruction)));
}

int Kernel::PassCount() const {
  int count = 0;
  for (const Instruction& each : instructions) {
    if (EndsPass(each, PassOf(each))) count = std::max(count, PassOf(each) + 1);
  }
  return count;
}

std::vector<bool> Kernel::NeededIn(int pass) const {
  std::vector<bool> needed(instructions.size());
  for (size_t i = instructions.size(); i-- > 0;) {
    if (!needed[i] && !EndsPass(instructions[i], pass)) continue;
    needed[i] = true;
    for (const int operand : instructions[i].operands) {
      if (!IsPerRow(instructions[operand])) needed[operand] = true;
    }
  }
  return needed;
}

int Kernel::TransposedAxis() const {
  for (const Instruction& each : instructions) {
    if (traversal != Traversal::kMap || each.opcode != kLoad ||
        each.varying_axes != all_axes()) {
      continue;
    }
    const Dims& strides = each.access.strides;
    const auto* closest = std::ranges::min_element(strides, {}, Spacing);
    if (closest != strides.begin()) {
      return static_cast<int>(closest - strides.begin());
    }
  }
  return 0;
}

bool Kernel::IsSingleOp() const {
  return traversal == Traversal::kMap &&
         std::ranges::count_if(instructions, &Instruction::computes) <= 1 &&
         std::ranges::count(instructions, kStore, &Instruction::opcode) == 1;
}

void Kernel::Simplify() {
  if (std::ranges::count(instructions, kReduce, &Instruction::opcode) == 0) {
    traversal = Traversal::kMap;
    inner_rank = 1;
  }
  if (std::ranges::none_of(instructions, &Instruction::sums_columns)) {
    column_piece = 0;
  }
  MergeAxes(*this);
  for (Instruction& each : instructions) {
    each.varying_axes = PredicatedAxes(each);
    each.stage = 0;
    for (const int operand : each.operands) {
      each.varying_axes |= instructions[operand].varying_axes;
      each.stage = std::max(each.stage, instructions[operand].stage);
    }
    for (size_t axis = 0; axis < each.access.strides.size(); ++axis) {
      if (each.access.strides[axis] != 0) {
        each.varying_axes |= uint64_t{1} << axis;
      }
    }
    if (each.opcode != kReduce) continue;
    each.varying_axes =
        ReducesColumns(each) ? inner_axes() : all_axes() & ~inner_axes();
    ++each.stage;
  }
}

}  // namespace gemops::fuse
