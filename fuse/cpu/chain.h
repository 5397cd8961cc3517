// A chain is a run of float additions, subtractions, multiplications and
// divisions whose running value stays in vector registers. As separate loops,
// each would spend longer on its loads and stores than on its arithmetic.

#ifndef GEMOPS_FUSE_CPU_CHAIN_H_
#define GEMOPS_FUSE_CPU_CHAIN_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/infer.h"

namespace gemops::fuse {

// What a step makes of the running value and one operand.
struct ChainStep {
  enum Operation : uint8_t {
    kAdd,
    kSubtract,
    kSubtractFrom,
    kMultiply,
    kDivide,
    kDivideInto,
  };

  // The operation, if the running value is operand `position` of such a step.
  static std::optional<Operation> Of(const Arithmetic& arithmetic,
                                     int position);

  Operation operation;
  int operand;  // Its number among the chain's tiles.
};

// Each tile's rows are dense and of the result's dtype, or else one value.
struct Chain {
  const cpu::Tile* tiles;
  int result;
  int first;  // The tile with which the running value starts. Its rows are
              // dense.
  absl::Span<const ChainStep> steps;
  cpu::Extent extent;
  // The tiles in memory whose next elements it should prefetch.
  absl::Span<const int> streams;
  bool streaming;  // Whether it may store past the caches.
};

void RunChain(const Chain& chain);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CPU_CHAIN_H_
