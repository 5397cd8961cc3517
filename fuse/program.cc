#include "gemops/fuse/program.h"

#include <algorithm>
#include <utility>

#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

using enum Instruction::Kind;

void DropUnused(std::vector<Instruction>& all) {
  std::vector<bool> used(all.size());
  for (size_t i = all.size(); i-- > 0;) {
    const bool stores = all[i].kind != kLoad && all[i].access.node >= 0;
    if (!used[i] && !stores) continue;
    used[i] = true;
    for (const int operand : all[i].operands) used[operand] = true;
  }
  std::vector<int> places(all.size());
  std::vector<Instruction> kept;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!used[i]) continue;
    places[i] = static_cast<int>(kept.size());
    for (int& operand : all[i].operands) operand = places[operand];
    kept.push_back(std::move(all[i]));
  }
  all = std::move(kept);
}

void DropAxis(Program& program, int axis) {
  program.sizes.erase(program.sizes.begin() + axis);
  program.inner_rank =
      std::max(program.inner_rank - (axis < program.inner_rank), 1);
  for (Instruction& each : program.instructions) {
    Dims& strides = each.access.strides;
    if (!strides.empty()) strides.erase(strides.begin() + axis);
  }
}

void MergeAxes(Program& program) {
  for (int axis = program.rank() - 1; axis >= 0 && program.rank() > 1; --axis) {
    if (program.sizes[axis] == 1) DropAxis(program, axis);
  }
  for (int axis = program.rank() - 1; axis > 0; --axis) {
    const auto continues = [&](const Instruction& each) {
      const Dims& strides = each.access.strides;
      return strides.empty() ||
             strides[axis] == strides[axis - 1] * program.sizes[axis - 1];
    };
    if ((program.form != Form::kMap && axis == program.inner_rank) ||
        !std::ranges::all_of(program.instructions, continues)) {
      continue;
    }
    program.sizes[axis - 1] *= program.sizes[axis];
    DropAxis(program, axis);
  }
}

}  // namespace

int64_t Program::InnerCount() const {
  return CountOf(DimSpan(sizes).first(inner_rank));
}

int64_t Program::OuterCount() const {
  return CountOf(DimSpan(sizes).subspan(inner_rank));
}

int64_t Program::PieceCount() const {
  if (form == Form::kMap) return 1;
  return ((form == Form::kRows ? InnerCount() : OuterCount()) - 1) / piece + 1;
}

bool Program::Sinks(const Instruction& instruction, int pass) const {
  return PassOf(instruction) == pass &&
         (instruction.kind == kFold ||
          (instruction.kind == kStore && !IsOfRows(instruction)));
}

int Program::PassCount() const {
  int count = 0;
  for (const Instruction& each : instructions) {
    if (Sinks(each, PassOf(each))) count = std::max(count, PassOf(each) + 1);
  }
  return count;
}

std::vector<bool> Program::NeededIn(int pass) const {
  std::vector<bool> needed(instructions.size());
  for (size_t i = instructions.size(); i-- > 0;) {
    if (!needed[i] && !Sinks(instructions[i], pass)) continue;
    needed[i] = true;
    for (const int operand : instructions[i].operands) {
      if (!IsOfRows(instructions[operand])) needed[operand] = true;
    }
  }
  return needed;
}

int Program::TransposedAxis() const {
  for (const Instruction& each : instructions) {
    if (form != Form::kMap || each.kind != kLoad || each.gathers() ||
        each.varies != all_axes()) {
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

bool Program::IsOneOp() const {
  return form == Form::kMap &&
         std::ranges::count_if(instructions, &Instruction::computes) <= 1 &&
         std::ranges::count(instructions, kStore, &Instruction::kind) == 1;
}

void Program::Tidy() {
  DropUnused(instructions);
  if (std::ranges::count(instructions, kFold, &Instruction::kind) == 0) {
    form = Form::kMap;
    inner_rank = 1;
  }
  MergeAxes(*this);
  for (Instruction& each : instructions) {
    each.varies = 0;
    each.stage = 0;
    for (const int operand : each.operands) {
      each.varies |= instructions[operand].varies;
      each.stage = std::max(each.stage, instructions[operand].stage);
    }
    for (size_t axis = 0; axis < each.access.strides.size(); ++axis) {
      if (each.access.strides[axis] != 0) each.varies |= uint64_t{1} << axis;
    }
    if (each.kind != kFold) continue;
    each.varies =
        form == Form::kRows ? all_axes() & ~inner_axes() : inner_axes();
    ++each.stage;
  }
}

}  // namespace gemops::fuse
