// Turns a concatenation into joins of matrices, and copies for the inputs that
// are no such matrix.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/shape/concatenate.h"
#include "gemops/shape/copier.h"
#include "gemops/shape/join.h"

namespace gemops::shape {
namespace {

// A transposed input this large is worth a tiled copy of its own.
constexpr int64_t kLargeTransposed = 4096;

struct Matrix {
  Axis rows;
  Axis columns;
};

// The output's dims, from the innermost in memory to the outermost.
Dims MemoryOrder(const View& out) {
  Dims order(out.rank());
  for (int i = 0; i < out.rank(); ++i) order[i] = i;
  std::ranges::sort(order, {}, [&](int64_t dim) { return out.strides()[dim]; });
  return order;
}

// `view` as a matrix whose columns are the dims of `order` up to `dim`.
std::optional<Matrix> AsMatrix(const View& view, DimSpan order, int dim) {
  Loop columns;
  Loop rows;
  Loop* loop = &columns;
  for (const int64_t next : order) {
    loop->Append(
        {view.sizes()[next], {ByteStride(view, static_cast<int>(next))}});
    if (next == dim) loop = &rows;
  }
  if (rows.rank > 1 || columns.rank > 1) return std::nullopt;
  if (columns.rank == 0) columns.axes[0] = {1, {SizeOf(view.dtype())}};
  return Matrix{rows.AxisOrUnit(0), columns.axes[0]};
}

bool IsLargeAndTransposed(const Matrix& matrix) {
  const auto& [rows, columns] = matrix;
  return rows.stride[0] != 0 && rows.stride[0] < columns.stride[0] &&
         rows.size * columns.size >= kLargeTransposed;
}

}  // namespace

absl::Status LaunchConcatenation(const Stream& stream,
                                 absl::Span<const View> inputs, int dim,
                                 const MutableView& out) {
  const Dims order = MemoryOrder(out);
  std::optional<Matrix> whole = AsMatrix(out, order, dim);
  if (whole && whole->columns.stride[0] != SizeOf(out.dtype())) whole.reset();
  auto* const data = static_cast<std::byte*>(out.data());

  absl::InlinedVector<Piece, 8> pieces;
  pieces.reserve(inputs.size());
  const auto join_pieces = [&] {
    absl::Status status;
    if (pieces.empty()) return status;
    const Join join = {data, out.dtype(), whole->rows.size,
                       whole->rows.stride[0], pieces};
    if (stream.device().is_cpu()) {
      JoinOnCpu(stream.executor(), join);
    } else {
      status = JoinOnAccelerator(stream, join);
    }
    pieces.clear();
    return status;
  };

  const int64_t inner = whole ? whole->columns.size / out.sizes()[dim] : 0;
  int64_t start = 0;
  for (const View& input : inputs) {
    if (input.numel() == 0) continue;
    const std::optional<Matrix> part =
        whole ? AsMatrix(input, order, dim) : std::nullopt;
    if (part && !IsLargeAndTransposed(*part)) {
      pieces.push_back({static_cast<const std::byte*>(input.data()),
                        input.dtype(), part->rows.stride[0],
                        part->columns.stride[0], start * inner,
                        start * inner + part->columns.size});
    } else {
      GEMOPS_RETURN_IF_ERROR(join_pieces());
      Plan plan = PlanCopy(
          input, MutableView(data + start * ByteStride(out, dim), out.dtype(),
                             input.sizes(), out.strides()));
      GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, plan));
    }
    start += input.sizes()[dim];
  }
  return join_pieces();
}

}  // namespace gemops::shape
