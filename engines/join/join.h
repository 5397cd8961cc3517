// Joining matrices side by side, which is what most calls of cat come down to:
// the dims outside the joined one are the rows, and the rest the columns.

#ifndef GEMOPS_ENGINES_JOIN_JOIN_H_
#define GEMOPS_ENGINES_JOIN_JOIN_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/dtype.h"
#include "gemops/device/stream.h"
#include "gemops/ops/launch.h"

namespace gemops::shape {

// A non-empty matrix that fills the output's columns [begin, end). Strides are
// in bytes.
struct Piece {
  const std::byte* data;
  DType dtype;
  int64_t row_stride;
  int64_t column_stride;
  int64_t begin;
  int64_t end;
};

struct Join {
  std::byte* out;  // Its rows are dense.
  DType dtype;
  int64_t rows;
  int64_t row_stride;
  // One or more, each beginning where the one before ends.
  absl::Span<const Piece> pieces;
};

// Each back end's directory defines one of these.
const CompiledOf<Join>* JoinOnCpu(int);
const CompiledOf<Join>* JoinOnAccelerator(int);
inline constexpr OpKernelOf<Join> kJoin = {"join", JoinOnCpu,
                                           JoinOnAccelerator};

// Joins by launching one copy for each piece. It works on any device.
absl::Status JoinByCopies(const Stream& stream, const Join& join);

}  // namespace gemops::shape

#endif  // GEMOPS_ENGINES_JOIN_JOIN_H_
