#include "gemops/pointwise/infer.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/promote.h"

namespace gemops::pointwise {
namespace {

DType ResultType(absl::Span<const Operand> operands) {
  // Tensors with dims, then 0-dim tensors, then scalars. Bool promotes nothing.
  DType tiers[] = {DType::kBool, DType::kBool, DType::kBool};
  for (const Operand& operand : operands) {
    const View* view = operand.view();
    DType dtype = view ? view->dtype() : operand.scalar().dtype();
    if (!view && IsFloating(dtype)) dtype = DType::kFloat32;
    DType& tier = tiers[view ? int{view->rank() == 0} : 2];
    tier = Promote(tier, dtype);
  }
  // A later tier counts only if its kind is higher.
  DType result = DType::kBool;
  for (const DType tier : tiers) {
    if (KindOf(tier) > KindOf(result)) result = tier;
  }
  return result;
}

// Widens `sizes` to hold `view`, if they can broadcast.
bool Broadcast(const View& view, Dims& sizes) {
  if (std::ssize(sizes) < view.rank()) {
    sizes.insert(sizes.begin(), view.rank() - sizes.size(), 1);
  }
  int64_t* size = sizes.data() + sizes.size() - view.rank();
  for (const int64_t own : view.sizes()) {
    if (*size == 1) *size = own;
    if (own != 1 && own != *size) return false;
    ++size;
  }
  return true;
}

// Positive if dim `a` belongs outside dim `b`, negative if inside, and 0 if no
// operand tells them apart.
int CompareDims(absl::Span<const Operand> operands, DimSpan sizes, int64_t a,
                int64_t b) {
  for (const Operand& operand : operands) {
    if (operand.view() == nullptr) continue;
    const int64_t stride_a = BroadcastStride(*operand.view(), sizes, a);
    const int64_t stride_b = BroadcastStride(*operand.view(), sizes, b);
    if (stride_a == 0 || stride_b == 0) continue;
    if (stride_a != stride_b) return stride_a > stride_b ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

// The result's dims, innermost first. The comparison is not transitive, so
// only an insertion sort from row-major order gives PyTorch's answer.
Dims DimOrder(absl::Span<const Operand> operands, DimSpan sizes) {
  const int64_t rank = std::ssize(sizes);
  Dims order(rank);
  for (int64_t i = 0; i < rank; ++i) {
    order[i] = rank - 1 - i;
    for (int64_t moving = i, other = i - 1; other >= 0; --other) {
      const int outer =
          CompareDims(operands, sizes, order[other], order[moving]);
      if (outer < 0) break;
      if (outer > 0) {
        std::swap(order[other], order[std::exchange(moving, other)]);
      }
    }
  }
  return order;
}

// Whether the operands are row-major views of the same sizes.
bool AreAlikeAndRowMajor(absl::Span<const Operand> operands) {
  const View* first = operands.front().view();
  for (const Operand& operand : operands) {
    const View* view = operand.view();
    if (view == nullptr || !view->is_row_major()) return false;
    if (view != first && !SameDims(view->sizes(), first->sizes())) return false;
  }
  return true;
}

Dims ResultStrides(absl::Span<const Operand> operands, DimSpan sizes) {
  const Dims order = DimOrder(operands, sizes);
  Dims strides = DenseStrides(sizes, order);
  // In any order but row-major, PyTorch's strides are 0 outside an empty dim.
  if (!std::ranges::is_sorted(order, std::greater())) {
    bool outside = false;
    for (const int64_t dim : order) {
      if (outside) strides[dim] = 0;
      outside |= sizes[dim] == 0;
    }
  }
  return strides;
}

}  // namespace

absl::Status Infer(absl::Span<const Operand> operands, TensorSpec& spec) {
  spec.dtype = ResultType(operands);
  if (AreAlikeAndRowMajor(operands)) {
    for (const int64_t size : operands.front().view()->sizes()) {
      spec.sizes.push_back(size);
    }
    SetRowMajorStrides(spec.sizes, spec.strides);
    return absl::OkStatus();
  }
  for (const Operand& operand : operands) {
    if (operand.view() && !Broadcast(*operand.view(), spec.sizes)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a has sizes ", DimsToString(operands[0].view()->sizes()),
          " and b has ", DimsToString(operand.view()->sizes()),
          ", which do not broadcast"));
    }
  }
  spec.strides = ResultStrides(operands, spec.sizes);
  return absl::OkStatus();
}

}  // namespace gemops::pointwise
