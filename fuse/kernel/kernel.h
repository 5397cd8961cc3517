// The compiler's second form: one pass over memory, as a list of instructions
// that each point of a grid of axes runs. The scheduler makes it with symbolic
// integers, and the back ends are given it with one call's.

#ifndef GEMOPS_FUSE_KERNEL_KERNEL_H_
#define GEMOPS_FUSE_KERNEL_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "gemops/engines/gather/bounds.h"
#include "gemops/fuse/kernel/traversal.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/view.h"

namespace gemops::fuse {

// Where each of a graph's nodes starts, if it is in memory.
using Buffers = absl::Span<std::byte* const>;

// Which bytes of a node each point of a kernel's axes stands for.
template <class Int>
struct BasicAccess {
  bool operator==(const BasicAccess&) const = default;

  int node = -1;
  Int offset = 0;
  absl::InlinedVector<Int, 6> strides = {};
};

enum class Opcode : uint8_t {
  kLoad,    // Reads `access`.
  kGather,  // Reads `access`, moved by the index that its operand gives.
  kPredicatedLoad,  // Reads `access` inside a box, and is its operand outside.
  kConstant,        // The same value everywhere.
  kIndex,   // The position in an iota that a load of `access` would read.
  kMap,     // Output number `output` of `arithmetic` of its operands.
  kCast,    // Converts its operand.
  kReduce,  // Reduces its operand. If `access` has a node, stores the totals.
  kStore,   // Writes its operand, which has its dtype, to `access`.
};

template <class Int>
struct BasicInstruction {
  bool reads_memory() const {
    return opcode == Opcode::kLoad || opcode == Opcode::kGather ||
           opcode == Opcode::kPredicatedLoad;
  }
  // Whether a launch needs `access` among its arguments. An index's has no
  // node.
  bool has_access() const {
    return access.node >= 0 || opcode == Opcode::kIndex;
  }
  bool writes_memory() const { return access.node >= 0 && !reads_memory(); }
  // Whether, unfused, it would take a kernel that gives a value for each point.
  bool computes() const {
    return opcode == Opcode::kMap || opcode == Opcode::kCast ||
           opcode == Opcode::kIndex || opcode == Opcode::kGather ||
           opcode == Opcode::kPredicatedLoad;
  }

  Opcode opcode;
  DType dtype;  // An 8-bit float goes as the uint8 of its bits.
  absl::InlinedVector<int, 3> operands = {};  // Earlier instructions.
  BasicAccess<Int> access = {};
  // The bits of a constant; those of each parameter of a map; the size of a
  // gather's table, and the bytes that each step of its index moves; or where a
  // predicated load's box begins and ends along each axis.
  absl::InlinedVector<Int, 3> immediates = {};
  Arithmetic arithmetic = {};  // A reduction has only its `kernel`.
  int output = 0;
  ReduceOp reduce_op = ReduceOp::kSum;
  // Whether a reduction in a kernel of rows sums the columns instead.
  bool sums_columns = false;
  bool wraps =
      false;  // Whether a gather's negative indices count from the end.
  std::string_view name = {};  // Of its step.

  // Kernel::Simplify() sets these two.

  // A bit for each axis along which its value changes.
  uint64_t varying_axes = 0;
  // How many reductions it waits for, one after another, its own included.
  int stage = 0;
};

template <class Int>
struct BasicKernel {
  int rank() const { return static_cast<int>(sizes.size()); }

  // Drops the instructions that nothing stored depends on.
  void DropDeadInstructions();

  Traversal traversal = Traversal::kMap;
  absl::InlinedVector<Int, 6> sizes;  // Innermost first; there is at least one.
  int inner_rank = 1;                 // How many axes make a row.
  Int piece = 1;                      // How many elements make each total.
  // In a kernel of rows that also sums columns, how many rows make each of
  // those sums. Otherwise 0.
  Int column_piece = 0;
  // In a map, the stores come last.
  std::vector<BasicInstruction<Int>> instructions;
};

using Access = BasicAccess<int64_t>;
using Instruction = BasicInstruction<int64_t>;

// What a gather checks its indices against.
inline index::Bounds BoundsOf(const Instruction& gather) {
  return {gather.immediates[0], gather.immediates[1], gather.wraps};
}

// The positions along an axis at which a predicated load reads memory.
struct Window {
  int64_t begin;
  int64_t end;
};
inline Window WindowOf(const Instruction& load, size_t axis) {
  return {load.immediates[2 * axis], load.immediates[2 * axis + 1]};
}

// Sets the parameters with which a map's own loops compute it.
void SetParameters(const Instruction& map, Iteration& iteration);

struct Kernel : BasicKernel<int64_t> {
  uint64_t inner_axes() const { return (uint64_t{1} << inner_rank) - 1; }
  uint64_t all_axes() const { return (uint64_t{1} << rank()) - 1; }

  int64_t InnerCount() const;
  int64_t OuterCount() const;
  // How many rows make each total of a column, or 0 if there are no such
  // totals.
  int64_t ColumnPiece() const {
    return traversal == Traversal::kColumns ? piece : column_piece;
  }
  bool ReducesColumns(const Instruction& reduction) const {
    return traversal == Traversal::kColumns || reduction.sums_columns;
  }
  // How many pieces each reduced row or column is cut into.
  int64_t PieceCount() const;

  // Whether an instruction runs once for each row, and not for each element.
  bool IsPerRow(const Instruction& instruction) const {
    return traversal == Traversal::kRows &&
           (instruction.varying_axes & inner_axes()) == 0;
  }

  // The axes along which a predicated load leaves some positions out, as bits.
  uint64_t PredicatedAxes(const Instruction& instruction) const;

  // A kernel passes along a row again for whatever needs the row's totals.
  int PassCount() const;

  // Whether an instruction is one of the reductions and stores with which that
  // pass ends.
  bool EndsPass(const Instruction& instruction, int pass) const;

  // Which instructions a pass runs for each element, those included.
  std::vector<bool> NeededIn(int pass) const;

  // For a map, the axis along which some input lies closer together than along
  // the innermost. 0 if there is none.
  int TransposedAxis() const;

  // Whether one op's own kernel does all of it.
  bool IsSingleOp() const;

  // Merges the axes that continue one another in every access, and then sets
  // each instruction's `varying_axes` and `stage`.
  void Simplify();
};

template <class Int>
void BasicKernel<Int>::DropDeadInstructions() {
  std::vector<bool> is_live(instructions.size());
  for (size_t i = instructions.size(); i-- > 0;) {
    if (!is_live[i] && !instructions[i].writes_memory()) continue;
    is_live[i] = true;
    for (const int operand : instructions[i].operands) is_live[operand] = true;
  }
  std::vector<int> new_numbers(instructions.size());
  std::vector<BasicInstruction<Int>> live;
  for (size_t i = 0; i < instructions.size(); ++i) {
    if (!is_live[i]) continue;
    new_numbers[i] = static_cast<int>(live.size());
    for (int& operand : instructions[i].operands) {
      operand = new_numbers[operand];
    }
    live.push_back(std::move(instructions[i]));
  }
  instructions = std::move(live);
}

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_KERNEL_H_
