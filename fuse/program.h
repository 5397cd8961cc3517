// One group's pass over memory, as every engine is given it.

#ifndef GEMOPS_FUSE_PROGRAM_H_
#define GEMOPS_FUSE_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "gemops/engines/gather/bounds.h"
#include "gemops/fuse/form.h"
#include "gemops/ops/map_call.h"
#include "gemops/ops/view.h"

namespace gemops::fuse {

// Where each of a graph's nodes starts, if it is in memory.
using Buffers = absl::Span<std::byte* const>;

// Which bytes of a node each point of a group's axes stands for.
struct Access {
  bool operator==(const Access&) const = default;

  int node = -1;
  int64_t offset = 0;
  Dims strides = {};
};

struct Instruction {
  enum class Kind : uint8_t {
    kLoad,    // From `access`, moved along `bounds` by any operand.
    kNumber,  // `number`.
    kStep,    // Output `output` of `arithmetic`.
    kCast,    // Its operand.
    kFold,    // By `merge`. If `access` has a node, the totals are stored.
    kStore,   // Its operand, of the same dtype, to `access`.
  };

  bool gathers() const { return kind == Kind::kLoad && !operands.empty(); }
  bool computes() const {
    return kind == Kind::kStep || kind == Kind::kCast || gathers();
  }

  Kind kind;
  DType dtype;  // An 8-bit float goes as the uint8 of its bits.
  absl::InlinedVector<int, 3> operands = {};
  Access access = {};
  Immediate number = {};
  Arithmetic arithmetic = {};
  int output = 0;
  Merge merge = Merge::kSum;
  index::Bounds bounds = {};
  std::string_view name = {};

  // A bit for each axis along which its value changes.
  uint64_t varies = 0;
  // How many folds in turn it waits for, its own included.
  int stage = 0;
};

struct Program {
  int rank() const { return static_cast<int>(sizes.size()); }
  uint64_t inner_axes() const { return (uint64_t{1} << inner_rank) - 1; }
  uint64_t all_axes() const { return (uint64_t{1} << rank()) - 1; }

  int64_t InnerCount() const;
  int64_t OuterCount() const;
  // How many pieces the folded side is cut into.
  int64_t PieceCount() const;

  // Whether it is computed once for each row, and not for each element.
  bool IsOfRows(const Instruction& instruction) const {
    return form == Form::kRows && (instruction.varies & inner_axes()) == 0;
  }

  // The pass along the rows in which a fold or a store has its operand.
  static int PassOf(const Instruction& sink) {
    return sink.stage - (sink.kind == Instruction::Kind::kFold ? 1 : 0);
  }
  int PassCount() const;

  // Whether the fold or store is one of that pass's.
  bool Sinks(const Instruction& instruction, int pass) const;

  // Which instructions a pass needs for each element, its sinks included.
  std::vector<bool> NeededIn(int pass) const;

  // For a map, the axis along which some input lies closer together than along
  // the innermost. 0 if there is none.
  int TransposedAxis() const;

  // Whether one op's own kernel does all of it.
  bool IsOneOp() const;

  // Drops what no store needs, merges the axes that continue one another, and
  // sets `varies` and `stage`.
  void Tidy();

  Form form = Form::kMap;
  Dims sizes;  // Innermost first; there is at least one.
  int inner_rank = 1;
  int64_t piece = 1;
  // Operands come before their users. In a map, the stores come last.
  std::vector<Instruction> instructions;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_PROGRAM_H_
