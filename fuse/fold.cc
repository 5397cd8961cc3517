// When a reduction joins its neighbours, and how it is cut.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "gemops/fuse/engine.h"
#include "gemops/fuse/tracer.h"
#include "gemops/fuse/views.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

// A row up to this length is one piece, so that steps can follow its totals.
constexpr int64_t kLongestRow = 1 << 18;
// A few results that drop their dims have no such steps, and need more threads.
constexpr int64_t kLongestLoneRow = 1 << 15;
constexpr int64_t kFewRows = 64;
constexpr int64_t kRowPiece = 1 << 13;
// The kernels count each side in 31 bits.
constexpr int64_t kLongestSide = int64_t{1} << 30;

std::optional<Merge> MergeOf(std::string_view op) {
  if (op == "sum" || op == "mean") return Merge::kSum;
  if (op == "amax") return Merge::kMax;
  if (op == "amin") return Merge::kMin;
  return std::nullopt;
}

bool IsHeldInFloat32(DType dtype) { return Widened(dtype) == DType::kFloat32; }

// How many elements of a column make a piece. A GPU wants thousands of blocks
// that each fold many; a thread adds few enough to stay accurate.
int64_t ColumnPiece(const Stream& stream, int64_t length, int64_t kept) {
  if (stream.device().is_cpu()) return 256;
  const int64_t threads = std::clamp<int64_t>(1024 / kept, 8, 256);
  return threads * std::clamp<int64_t>(length * kept >> 21, 16, 128);
}

// Whether `view` is all of a product or a quotient of its like and a positive
// number. Rounding keeps order, so its extreme is that of the other operand's.
bool IsScaled(const Tracer& tracer, const View& view) {
  const Node& node = tracer.NodeOf(view);
  const std::string_view functor = node.arithmetic.functor;
  if (functor != "TrueQuotient" && functor != "Mul") return false;
  const View& scaled = node.operands[0];
  const Node& factor = tracer.NodeOf(node.operands[1]);
  const float number = std::bit_cast<std::array<float, 2>>(factor.number)[0];
  return factor.kind == Node::Kind::kFill &&
         factor.spec.dtype == DType::kFloat32 && factor.spec.sizes.empty() &&
         number > 0 && std::isfinite(number) &&
         scaled.dtype() == view.dtype() && Place::Of(view).offset == 0 &&
         SameDims(view.sizes(), scaled.sizes()) &&
         SameDims(view.sizes(), node.spec.sizes) &&
         SameDims(view.strides(), node.spec.strides);
}

// The extreme of such a view, scaled once and not for each element.
std::optional<View> ScaleExtreme(Tracer& tracer, std::string_view op,
                                 const View& input, DimSpan dims,
                                 const TensorSpec& result) {
  Node step = tracer.NodeOf(input);
  // One level is enough, and bounds the recursion.
  if (IsScaled(tracer, step.operands[0])) return std::nullopt;
  const std::optional<View> extreme =
      TraceFold(tracer, op, step.operands[0], dims, result);
  if (!extreme) return std::nullopt;
  step.operands[0] = *extreme;
  step.spec = result;
  return tracer.Add(std::move(step));
}

}  // namespace

std::optional<View> TraceFold(Tracer& tracer, std::string_view op,
                              const View& input, DimSpan dims,
                              const TensorSpec& result) {
  const std::optional<Merge> merge = MergeOf(op);
  if (!merge || !IsHeldInFloat32(input.dtype()) ||
      !IsHeldInFloat32(result.dtype) || input.numel() == 0 ||
      (result.dtype != input.dtype() && result.dtype != DType::kFloat32) ||
      !HasFusedKernels(tracer.stream())) {
    return std::nullopt;
  }
  if (*merge != Merge::kSum && IsScaled(tracer, input)) {
    if (auto scaled = ScaleExtreme(tracer, op, input, dims, result)) {
      return scaled;
    }
  }
  uint64_t named = dims.empty() ? ~uint64_t{0} : 0;
  for (const int64_t dim : dims) {
    named |= uint64_t{1} << *WrapDim(dim, input.rank());
  }

  // Both in the order of memory.
  Dims folded;
  Dims kept;
  int64_t length = 1;
  Node node = {Node::Kind::kFold, {DType::kFloat32, {}, {}}, {input}};
  Folding& folding = node.folding;
  for (const int64_t dim : MemoryOrder(input)) {
    if (input.sizes()[dim] == 1) continue;
    const bool folds = (named >> dim & 1) != 0;
    if (folding.form == Form::kMap) {
      folding.form = folds ? Form::kRows : Form::kColumns;
    }
    (folds ? folded : kept).push_back(dim);
    if (folds) length *= input.sizes()[dim];
  }
  const int64_t count = input.numel() / length;
  if (length == 1 || std::max(length, count) > kLongestSide) {
    return std::nullopt;
  }

  const bool by_rows = folding.form == Form::kRows;
  folding.merge = *merge;
  folding.inner = by_rows ? length : count;
  folding.order = by_rows ? folded : kept;
  for (const int64_t dim : by_rows ? kept : folded) {
    folding.order.push_back(dim);
  }
  const bool keeps_dims = std::ssize(result.sizes) == input.rank();
  const int64_t longest =
      keeps_dims || count >= kFewRows ? kLongestRow : kLongestLoneRow;
  folding.piece = length > longest ? kRowPiece : length;
  if (!by_rows) folding.piece = ColumnPiece(tracer.stream(), length, count);
  const int64_t pieces = (length - 1) / folding.piece + 1;
  // Nothing can follow in the same pass, so only steps before make it pay.
  if ((!by_rows || pieces > 1) && !tracer.NodeOf(input).is_elementwise()) {
    return std::nullopt;
  }

  node.spec = {DType::kFloat32, {pieces, count}, {count, 1}};
  View totals = tracer.Add(std::move(node));
  if (pieces > 1) {
    const Value merged =
        *tracer.Call(*merge == Merge::kSum ? "sum" : op, {totals, Scalar(0)},
                     /*may_fold=*/false);
    totals = *merged.As<View>();
  }

  // The totals lie in the order of `kept`.
  Dims strides_by_dim(input.rank(), 1);
  for (int64_t stride = 1; const int64_t dim : kept) {
    strides_by_dim[dim] = stride;
    stride *= input.sizes()[dim];
  }
  Dims strides;
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (!keeps_dims && (named >> dim & 1) != 0) {
      continue;
    }
    strides.push_back(strides_by_dim[dim]);
  }
  totals = Restrided(totals, result.sizes, strides);
  if (op == "mean") {
    totals = *tracer.Call("div", {totals, Scalar(length)})->As<View>();
  }
  const View planned(totals.data(), result.dtype, result.sizes, result.strides,
                     totals.device());
  return IsSameView(planned, totals) && planned.dtype() == totals.dtype()
             ? planned
             : tracer.Copy(totals, result);
}

}  // namespace gemops::fuse
