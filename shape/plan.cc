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

// The elements in the dims from `dim` on, or 0 unless `view` is row-major and
// has any.
int64_t RowMajorColumns(const View& view, int dim) {
  if (!view.is_row_major() || view.numel() == 0) return 0;
  int64_t columns = 1;
  for (int i = dim; i < view.rank(); ++i) columns *= view.sizes()[i];
  return columns;
}

absl::Status LaunchJoin(const Stream& stream, const Join& join) {
  if (!stream.device().is_cpu()) return JoinOnAccelerator(stream, join);
  JoinOnCpu(stream.executor(), join);
  return absl::OkStatus();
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

[[gnu::noinline]] absl::Status LaunchInAnyLayout(const Stream& stream,
                                                 absl::Span<const View> inputs,
                                                 int dim,
                                                 const MutableView& out) {
  const Dims order = MemoryOrder(out);
  std::optional<Matrix> whole = AsMatrix(out, order, dim);
  if (whole && whole->columns.stride[0] != SizeOf(out.dtype())) whole.reset();
  auto* const data = static_cast<std::byte*>(out.data());

  absl::InlinedVector<Piece, 8> pieces;
  pieces.reserve(inputs.size());
  const auto join_pieces = [&] {
    if (pieces.empty()) return absl::OkStatus();
    absl::Status status = LaunchJoin(
        stream,
        {data, out.dtype(), whole->rows.size, whole->rows.stride[0], pieces});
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

}  // namespace

absl::Status LaunchConcatenation(const Stream& stream,
                                 absl::Span<const View> inputs, int dim,
                                 const MutableView& out) {
  // Row-major views, the usual case, are matrices as they stand.
  const int64_t width = RowMajorColumns(out, dim);
  if (width == 0) return LaunchInAnyLayout(stream, inputs, dim, out);
  int64_t rows = 1;
  for (int outer = 0; outer < dim; ++outer) rows *= out.sizes()[outer];
  const auto row_stride = [&](int64_t bytes) { return rows > 1 ? bytes : 0; };
  absl::InlinedVector<Piece, 8> pieces;
  int64_t begin = 0;
  for (const View& input : inputs) {
    const int64_t columns = RowMajorColumns(input, dim);
    if (columns == 0) return LaunchInAnyLayout(stream, inputs, dim, out);
    const int64_t element = SizeOf(input.dtype());
    pieces.emplace_back(static_cast<const std::byte*>(input.data()),
                        input.dtype(), row_stride(columns * element), element,
                        begin, begin + columns);
    begin += columns;
  }
  return LaunchJoin(stream,
                    {static_cast<std::byte*>(out.data()), out.dtype(), rows,
                     row_stride(width * SizeOf(out.dtype())), pieces});
}

}  // namespace gemops::shape
