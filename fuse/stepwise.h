// Running a program by the ops' own kernels, one instruction at a time.

#ifndef GEMOPS_FUSE_STEPWISE_H_
#define GEMOPS_FUSE_STEPWISE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/program.h"
#include "gemops/fuse/slabs.h"

namespace gemops::fuse {

// One slab's share of a fold. It starts at the start of a piece.
struct DenseFold {
  Merge merge;
  const std::byte* elements;  // Dense float32, as [outer, inner].
  int64_t outer;
  int64_t inner;
  std::byte* totals;  // Dense float32, as [the slab's pieces, its kept side].
};

// Queues a fold. The order in which it merges a piece's elements must not
// depend on how much of the program the slab has.
using FoldLauncher = absl::FunctionRef<absl::Status(const DenseFold&)>;

// The bytes of temporaries that a program may hold at once: a sixteenth of what
// it reads and writes, or 4 MiB if that is more.
int64_t ScratchBudget(const Program& program);

// It refers to its program. Many threads may run it at once.
class Stepwise {
 public:
  // If the temporaries between the steps would take more than `budget` bytes,
  // the program runs slab by slab. That never changes a bit of a result.
  Stepwise(const Program& program, int64_t budget);
  explicit Stepwise(const Program& program)
      : Stepwise(program, ScratchBudget(program)) {}

  // `fold` is for a program that has folds.
  absl::Status Run(const Stream& stream, Buffers buffers,
                   const FoldLauncher* fold = nullptr) const;

 private:
  class Stepper;

  // Whether instruction `i` writes where the next would store it.
  bool GoesStraightToItsStore(size_t i) const;

  // Whether a fold's operand is already laid out as a DenseFold needs it.
  bool HasDenseOperand(const Instruction& fold) const;

  // The bytes of temporaries that Run() would hold at once, with these slabs.
  int64_t PeakBytes() const;

  const Program& program_;
  std::vector<size_t> last_uses_;  // Of each instruction's value.
  Slabs slabs_;
  Slab first_slab_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_STEPWISE_H_
