#include "gemops/fuse/graph/reduction.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

using MaybeTensor = absl::StatusOr<std::optional<SymTensor>>;

// A row up to this length is one piece, so that steps can follow its totals.
constexpr int64_t kLongestRow = 1 << 18;
// A few totals that drop their dims are followed by no such steps, and need
// more threads than one for each. So their rows are cut sooner.
constexpr int64_t kLongestLoneRow = 1 << 15;
constexpr int64_t kFewRows = 64;
constexpr int64_t kRowPiece = 1 << 13;
// The kernels count rows and columns in 31 bits.
constexpr int64_t kLongestSide = int64_t{1} << 30;

// A reduction of up to so many elements is written out as pointwise steps. Each
// such length needs a plan of its own.
constexpr int64_t kMostUnrolled = 3;

// The dtype in which a kernel reduces the elements, if it can.
std::optional<DType> TotalDType(ReduceOp op, DType input, DType result) {
  if (result == DType::kFloat64) return result;
  if (Widened(input) == DType::kFloat32 &&
      (result == input || result == DType::kFloat32)) {
    return DType::kFloat32;
  }
  // Ints wrap to the same result before or after they are added.
  const bool is_or = op == ReduceOp::kSum && result == DType::kBool;
  if (IsFloating(input) || IsFloating(result) || is_or) return std::nullopt;
  return DType::kInt64;
}

SymInt Clamp(const SymInt& value, int64_t least, int64_t most) {
  return Min(Max(value, least), most);
}

SymInt RowPiece(const SymInt& length, const SymInt& rows, bool keeps_dims) {
  const bool is_cut =
      length > kLongestLoneRow &&
      (length > kLongestRow || (!keeps_dims && rows < kFewRows));
  return is_cut ? kRowPiece : length;
}

// A GPU wants thousands of blocks that each reduce many elements, while each of
// its threads adds few enough to stay accurate.
SymInt ColumnPiece(const Stream& stream, const SymInt& length,
                   const SymInt& columns) {
  if (stream.device().is_cpu()) return 256;
  const SymInt threads = Clamp(1024 / columns, 8, 256);
  return threads * Clamp(length * columns / (1 << 21), 16, 128);
}

// Whether one of the latest nodes reduces whole rows of a matrix of these
// sizes, so that a GPU could sum its columns in the same pass.
bool FollowsRows(const GraphBuilder& builder, const SymInt& rows,
                 const SymInt& columns) {
  constexpr size_t kLookBack = 128;
  if (builder.stream().device().is_cpu()) return false;
  const absl::Span<const Node> nodes = builder.nodes();
  const auto is_alike = [&](const Node& node) {
    const ReduceNode* reduce = node.As<ReduceNode>();
    return reduce != nullptr && reduce->traversal == Traversal::kRows &&
           reduce->inner == columns && node.result.sizes[1] == rows;
  };
  return std::ranges::any_of(nodes.last(std::min(nodes.size(), kLookBack)),
                             is_alike) &&
         columns <= kLongestRowWithColumnSums;
}

// In such a pass a block takes each piece. There should be a few waves of
// blocks, each with enough rows that its sums add little to the traffic.
SymInt PieceOfWholeRows(const SymInt& rows, const SymInt& columns) {
  constexpr int64_t kBlocks = 768;
  int64_t at_once = 1;
  while (at_once < 32 && columns <= kLongestRowWithColumnSums / at_once / 2) {
    at_once *= 2;
  }
  return Max(Min((rows - 1) / (at_once * kBlocks) + 1, 64) * at_once, 4);
}

// Whether `tensor` is all of x * s or x / s, where x has its dtype and sizes,
// and s is a positive finite number.
bool IsScaled(const GraphBuilder& builder, const SymTensor& tensor) {
  constexpr auto kInfinityBits =
      std::bit_cast<int32_t>(std::numeric_limits<float>::infinity());
  const Node& node = builder.NodeOf(tensor);
  const MapNode* map = node.As<MapNode>();
  if (map == nullptr || (map->arithmetic.algebra != Algebra::kMultiply &&
                         map->arithmetic.algebra != Algebra::kDivide)) {
    return false;
  }
  const SymTensor& x = node.operands[0];
  const Node& factor = builder.NodeOf(node.operands[1]);
  const FillNode* fill = factor.As<FillNode>();
  // The positive floats are in the order of their bits.
  return fill != nullptr && factor.result.dtype == DType::kFloat32 &&
         factor.result.rank() == 0 && fill->bits > 0 &&
         fill->bits < kInfinityBits && x.dtype == tensor.dtype &&
         tensor.dtype != DType::kFloat64 && tensor.offset == 0 &&
         tensor.sizes == x.sizes && tensor.sizes == node.result.sizes &&
         tensor.strides == node.result.strides;
}

// Rounding never reverses the order of two values. So the extreme of such a
// tensor is x's extreme, scaled once and not for each element.
MaybeTensor AddScaledExtreme(GraphBuilder& builder, const ReduceCall& call,
                             const SymTensor& input, const SymTensor& layout) {
  Node scaling = builder.NodeOf(input);
  // One level is enough, and bounds the recursion.
  if (IsScaled(builder, scaling.operands[0])) return std::nullopt;
  GEMOPS_DECLARE_OR_RETURN(
      extreme, AddReduction(builder, call, scaling.operands[0], layout));
  if (!extreme) return std::nullopt;
  scaling.operands[0] = *extreme;
  scaling.result = layout;
  return builder.Add(std::move(scaling));
}

// A shape rule: a tensor's dims, from the innermost in memory.
absl::StatusOr<Value> DimsInMemoryOrder(const StepArguments& arguments) {
  Value::List dims;
  for (const int64_t dim : MemoryOrder(arguments.view())) {
    dims.emplace_back(Number{DType::kInt64, dim});
  }
  return dims;
}

// A reduction's dims of size over 1, each kind in the order of memory.
struct SortedDims {
  Dims reduced;
  Dims kept;
  SymInt length = 1;     // How many elements make each total.
  SymInt count = 1;      // How many totals there are.
  bool by_rows = false;  // Whether the innermost dim is reduced.
};

absl::StatusOr<SortedDims> SortDims(GraphBuilder& builder,
                                    const ReduceCall& call,
                                    const SymTensor& input) {
  GEMOPS_DECLARE_OR_RETURN(order, builder.Apply(DimsInMemoryOrder, {input}));
  SortedDims dims;
  for (const SymValue& each : *order.list()) {
    const int64_t dim = each.number()->bits.Specialize();
    if (input.sizes[dim] == 1) continue;
    const bool is_reduced = call.reduced[dim];
    dims.by_rows |= is_reduced && dims.kept.empty();
    (is_reduced ? dims.reduced : dims.kept).push_back(dim);
    (is_reduced ? dims.length : dims.count) *= input.sizes[dim];
  }
  return dims;
}

// `totals`, which have the input's rank, without the dims that the result
// drops.
SymTensor WithResultRank(SymTensor totals, const ReduceCall& call,
                         const SymTensor& layout) {
  const int rank = static_cast<int>(totals.strides.size());
  totals.sizes = layout.sizes;
  for (int dim = rank - 1; dim >= 0 && layout.rank() < rank; --dim) {
    if (call.reduced[dim]) totals.strides.erase(totals.strides.begin() + dim);
  }
  return totals;
}

// Dense `totals`, which lie in the order of the kept dims, with the result's
// sizes.
SymTensor WithResultSizes(SymTensor totals, const ReduceCall& call,
                          const SymTensor& input, DimSpan kept,
                          const SymTensor& layout) {
  totals.strides.assign(input.rank(), 1);
  for (SymInt stride = 1; const int64_t dim : kept) {
    totals.strides[dim] = stride;
    stride *= input.sizes[dim];
  }
  return WithResultRank(std::move(totals), call, layout);
}

// `totals` in `layout`: as they are if they lie so, else as a copy.
SymTensor InLayout(GraphBuilder& builder, SymTensor totals,
                   const SymTensor& layout) {
  bool lies_so = totals.dtype == layout.dtype;
  for (int dim = 0; lies_so && dim < layout.rank(); ++dim) {
    lies_so =
        layout.sizes[dim] == 1 || totals.strides[dim] == layout.strides[dim];
  }
  if (!lies_so) return builder.Copy(totals, layout);
  totals.strides = layout.strides;
  return totals;
}

const Op& OpThatCombines(ReduceOp op) {
  if (op == ReduceOp::kSum) return OpNamed("sum");
  return OpNamed(op == ReduceOp::kMax ? "amax" : "amin");
}

const Op& PointwiseOpOf(ReduceOp op) {
  if (op == ReduceOp::kSum) return OpNamed("add");
  return OpNamed(op == ReduceOp::kMax ? "maximum" : "minimum");
}

// A reduction, once it is known to be one that a kernel can do.
struct Reduction {
  const ReduceCall& call;
  const SymTensor& input;
  const SymTensor& layout;  // Of the result.
  SortedDims dims;
  DType total;
};

// Whether it sums columns, and could do so in an earlier pass along the rows.
bool MayJoinRows(const GraphBuilder& builder, const Reduction& reduction) {
  const SortedDims& dims = reduction.dims;
  return !dims.by_rows && reduction.call.op == ReduceOp::kSum &&
         reduction.total == DType::kFloat32 &&
         FollowsRows(builder, dims.length, dims.count);
}

// Whether its totals are better computed by whichever kernel needs them. A
// kernel of short rows is as good if steps can follow in it, and on a CPU.
bool SuitsUnrolling(const GraphBuilder& builder, const Reduction& reduction) {
  const SortedDims& dims = reduction.dims;
  const bool keeps_dims = reduction.layout.rank() == reduction.input.rank();
  const bool is_cpu = builder.stream().device().is_cpu();
  if (dims.by_rows && (keeps_dims || is_cpu)) return false;
  return dims.reduced.size() == 1 && !dims.kept.empty() &&
         dims.length <= kMostUnrolled && !MayJoinRows(builder, reduction);
}

// Combines the input's slices along its one reduced dim, in their order.
absl::StatusOr<SymTensor> AddUnrolled(GraphBuilder& builder,
                                      const Reduction& reduction) {
  const auto& [call, input, layout, dims, dtype] = reduction;
  const int64_t dim = dims.reduced.front();
  std::optional<SymTensor> total;
  // A sum starts at 0, and so is never -0.
  if (call.op == ReduceOp::kSum) {
    total = builder.Fill(Integer(0), {.dtype = dtype});
  }
  SymTensor slice = input;
  slice.sizes[dim] = 1;
  for (int64_t left = dims.length.Specialize(); left > 0; --left) {
    GEMOPS_DECLARE_OR_RETURN(term, builder.Cast(slice, dtype));
    if (total) {
      GEMOPS_DECLARE_OR_RETURN(
          both, builder.Call(PointwiseOpOf(call.op), {*total, term}));
      term = *both.tensor();
    }
    total = term;
    slice.offset += input.strides[dim] * SizeOf(input.dtype);
  }
  return WithResultRank(*total, call, layout);
}

// Adds a ReduceNode, and a pass that merges its pieces if it has several. Adds
// nothing if the op's own kernel is faster.
MaybeTensor AddReduceNode(GraphBuilder& builder, const Reduction& reduction) {
  const auto& [call, input, layout, dims, dtype] = reduction;
  const auto& [reduced, kept, length, count, by_rows] = dims;
  if (Max(length, count) > kLongestSide) return std::nullopt;
  // The CPU's own kernel reads a repeated element only once, and adds narrow
  // ints in narrow lanes.
  const auto repeats = [&](int64_t dim) { return input.strides[dim] == 0; };
  if (builder.stream().device().is_cpu() &&
      (std::ranges::all_of(reduced, repeats) ||
       (dtype == DType::kInt64 && SizeOf(input.dtype) < 4))) {
    return std::nullopt;
  }

  const bool may_join_rows = MayJoinRows(builder, reduction);
  const SymInt piece =
      by_rows         ? RowPiece(length, count, layout.rank() == input.rank())
      : may_join_rows ? PieceOfWholeRows(length, count)
                      : ColumnPiece(builder.stream(), length, count);
  const bool is_cut = piece < length;
  // No step can then follow in the same kernel, so only steps before the
  // reduction can make fusing it pay.
  if ((!by_rows || is_cut) && !may_join_rows &&
      !builder.NodeOf(input).is_elementwise()) {
    return std::nullopt;
  }

  Dims order = by_rows ? reduced : kept;
  for (const int64_t dim : by_rows ? kept : reduced) order.push_back(dim);
  SymTensor totals = builder.Add(
      {ReduceNode{call.op, call.reducer,
                  by_rows ? Traversal::kRows : Traversal::kColumns, order,
                  by_rows ? length : count, piece, may_join_rows},
       {.dtype = dtype,
        .sizes = {is_cut ? (length - 1) / piece + 1 : 1, count},
        .strides = {count, 1}},
       {input}});
  if (is_cut) {
    GEMOPS_DECLARE_OR_RETURN(
        combined,
        builder.CallUnfused(OpThatCombines(call.op), {totals, Integer(0)}));
    totals = *combined.tensor();
  }
  return WithResultSizes(std::move(totals), call, input, kept, layout);
}

}  // namespace

MaybeTensor AddReduction(GraphBuilder& builder, const ReduceCall& call,
                         const SymTensor& input, const SymTensor& layout) {
  const std::optional<DType> dtype =
      TotalDType(call.op, input.dtype, layout.dtype);
  if (!dtype || ProductOf(input.sizes) == 0) return std::nullopt;
  if (call.op != ReduceOp::kSum && IsScaled(builder, input)) {
    GEMOPS_DECLARE_OR_RETURN(scaled,
                             AddScaledExtreme(builder, call, input, layout));
    if (scaled) return scaled;
  }
  GEMOPS_DECLARE_OR_RETURN(dims, SortDims(builder, call, input));
  if (dims.reduced.empty()) return std::nullopt;
  const Reduction reduction = {call, input, layout, dims, *dtype};
  std::optional<SymTensor> totals;
  if (SuitsUnrolling(builder, reduction)) {
    GEMOPS_DECLARE_OR_RETURN(unrolled, AddUnrolled(builder, reduction));
    totals = std::move(unrolled);
  } else {
    GEMOPS_DECLARE_OR_RETURN(reduced, AddReduceNode(builder, reduction));
    if (!reduced) return std::nullopt;
    totals = std::move(reduced);
  }
  if (call.is_mean) {
    GEMOPS_DECLARE_OR_RETURN(
        means, builder.Call(OpNamed("div"), {*totals, Integer(dims.length)}));
    totals = *means.tensor();
  }
  return InLayout(builder, *std::move(totals), layout);
}

}  // namespace gemops::fuse
