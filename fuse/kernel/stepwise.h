// Running a fused kernel one instruction at a time, each on its op's own
// precompiled kernel. That is a GPU's first tier, and needs no compiler.

#ifndef GEMOPS_FUSE_KERNEL_STEPWISE_H_
#define GEMOPS_FUSE_KERNEL_STEPWISE_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/kernel/kernel.h"
#include "gemops/fuse/kernel/liveness.h"
#include "gemops/fuse/kernel/slabs.h"

namespace gemops::fuse {

// One slab's share of a reduction. It starts at the start of a piece.
struct DenseReduction {
  ReduceOp reduce_op;
  DType dtype;                // Of the elements and the totals.
  const std::byte* elements;  // Dense, as [outer, inner].
  Traversal traversal;        // Whether it reduces each row or each column.
  int64_t outer;
  int64_t inner;
  std::byte* totals;  // Dense, as [the slab's pieces, its kept side].
};

// Queues a reduction. The order in which it combines a piece's elements must
// not depend on how much of the kernel the slab has.
using ReductionLauncher =
    absl::FunctionRef<absl::Status(const DenseReduction&)>;

// The bytes of temporaries that a kernel may hold at once: a sixteenth of what
// it reads and writes, or 4 MiB if that is more.
int64_t ScratchBudget(const Kernel& kernel);

// It refers to its kernel. Many threads may run it at once.
class Stepwise {
 public:
  // If the temporaries between the steps would take more than `budget` bytes,
  // the kernel runs slab by slab. That never changes a bit of a result.
  Stepwise(const Kernel& kernel, int64_t budget);
  explicit Stepwise(const Kernel& kernel)
      : Stepwise(kernel, ScratchBudget(kernel)) {}

  // `reduction` is for a kernel that has reductions.
  absl::Status Run(const Stream& stream, Buffers buffers,
                   const ReductionLauncher* reduction = nullptr) const;

 private:
  class Stepper;

  bool IsLastUse(size_t value, size_t user) const {
    return std::cmp_equal(lifetimes_[value].last_read, user);
  }

  // Whether instruction `i` writes where the next would store it.
  bool GoesStraightToItsStore(size_t i) const;

  // Whether a reduction's operand is already laid out as a DenseReduction needs
  // it.
  bool HasDenseOperand(const Instruction& reduction) const;

  // The bytes of temporaries that Run() would hold at once, with these slabs.
  int64_t PeakBytes() const;

  const Kernel& kernel_;
  std::vector<Lifetime> lifetimes_;  // Of each instruction's value.
  Slabs slabs_;
  Slab first_slab_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_STEPWISE_H_
