// Turns a concatenation into joins of matrices, and copies for the inputs that
// are no such matrix.

#include "gemops/shape/plan.h"

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/join/join.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/layout.h"

namespace gemops::shape {
namespace {

// A transposed input this large is worth a tiled copy of its own.
constexpr int64_t kLargeTransposed = 4096;

// The pieces of one join: enough to fill any machine, in little memory.
constexpr size_t kMostPieces = 4096;

struct Matrix {
  AxisOf<1> rows;
  AxisOf<1> columns;
};

bool IsLargeAndTransposed(const Matrix& matrix) {
  const auto& [rows, columns] = matrix;
  return columns.stride[0] != 0 &&
         Spacing(rows.stride[0]) < Spacing(columns.stride[0]) &&
         rows.size * columns.size >= kLargeTransposed;
}

// Takes the inputs in order. The result is a matrix if it can be: its rows are
// the dims that lie outside the seam in memory, and its columns the others.
class Joiner {
 public:
  Joiner(const Stream& stream, Seam seam, const MutableView& out)
      : stream_(stream),
        seam_(seam),
        out_(out),
        whole_(AsMatrix(out, /*stacked=*/false)) {
    if (whole_ && whole_->columns.stride[0] != SizeOf(out.dtype())) {
      whole_.reset();
    }
  }

  absl::Status Add(const View& input) {
    if (input.numel() == 0) return absl::OkStatus();
    const std::optional<Matrix> part =
        whole_ ? AsMatrix(input, seam_.stacked) : std::nullopt;
    const int64_t start = start_;
    start_ += seam_.stacked ? 1 : input.sizes()[seam_.dim];
    if (!part || IsLargeAndTransposed(*part)) return CopyAlone(input, start);
    pieces_.emplace_back(static_cast<const std::byte*>(input.data()),
                         input.dtype(), part->rows.stride[0],
                         part->columns.stride[0], column_,
                         column_ + part->columns.size);
    column_ += part->columns.size;
    return pieces_.size() < kMostPieces ? absl::OkStatus() : Flush();
  }

  // Launches the pieces taken so far.
  absl::Status Flush() {
    if (pieces_.empty()) return absl::OkStatus();
    const Join join = {static_cast<std::byte*>(out_.data()), out_.dtype(),
                       whole_->rows.size, whole_->rows.stride[0], pieces_};
    absl::Status status = Launch(kJoin, stream_, join);
    pieces_.resize(0);
    return status;
  }

 private:
  // With `stacked`, `view` lacks the seam's dim.
  std::optional<Matrix> AsMatrix(const View& view, bool stacked) const {
    if (!view.is_row_major() || !out_.is_row_major()) {
      return AsStridedMatrix(view, stacked);
    }
    int64_t rows = 1;
    int64_t columns = 1;
    for (int dim = 0; dim < view.rank(); ++dim) {
      (dim < seam_.dim ? rows : columns) *= view.sizes()[dim];
    }
    const int64_t element = SizeOf(view.dtype());
    return Matrix{{rows, {rows > 1 ? columns * element : 0}},
                  {columns, {element}}};
  }

  [[gnu::noinline]] std::optional<Matrix> AsStridedMatrix(const View& view,
                                                          bool stacked) const {
    LoopOf<1> columns;
    LoopOf<1> rows;
    LoopOf<1>* loop = &columns;
    if (order_.empty()) order_ = MemoryOrder(out_);
    for (const int64_t dim : order_) {
      if (!stacked || dim != seam_.dim) {
        const int own = static_cast<int>(dim) - (stacked && dim > seam_.dim);
        loop->Append({view.sizes()[own], {ByteStride(view, own)}});
      }
      if (dim == seam_.dim) loop = &rows;
    }
    if (rows.rank > 1 || columns.rank > 1) return std::nullopt;
    if (columns.rank == 0) columns.axes[0] = {1, {SizeOf(view.dtype())}};
    return Matrix{rows.AxisOrUnit(0), columns.axes[0]};
  }

  [[gnu::noinline]] absl::Status CopyAlone(const View& input, int64_t start) {
    GEMOPS_RETURN_IF_ERROR(Flush());
    if (whole_) column_ += input.numel() / whole_->rows.size;
    Dims strides(out_.strides().begin(), out_.strides().end());
    if (seam_.stacked) strides.erase(strides.begin() + seam_.dim);
    Iteration copy =
        IterateCopy(input, MutableView(static_cast<std::byte*>(out_.data()) +
                                           start * ByteStride(out_, seam_.dim),
                                       out_.dtype(), input.sizes(), strides));
    return LaunchCopy(stream_, copy);
  }

  const Stream& stream_;
  const Seam seam_;
  const MutableView& out_;
  mutable Dims order_;  // The result's, once an input needs it.
  std::optional<Matrix> whole_;
  absl::InlinedVector<Piece, 8> pieces_;
  // Where the next input goes: along the seam's dim, and in `whole_`.
  int64_t start_ = 0;
  int64_t column_ = 0;
};

}  // namespace

absl::Status LaunchConcatenation(const Stream& stream, const ViewList& inputs,
                                 Seam seam, const MutableView& out) {
  Joiner joiner(stream, seam, out);
  GEMOPS_RETURN_IF_ERROR(inputs.ForEach(
      [&](size_t, const View& input) { return joiner.Add(input); }));
  return joiner.Flush();
}

}  // namespace gemops::shape
