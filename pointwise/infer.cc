// Programs depend on strides, through view() and memory formats, so these rules
// give PyTorch's even on dims of size 1 and in empty results.

#include "gemops/pointwise/infer.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/promote.h"

namespace gemops::pointwise {
namespace {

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

// Dense strides, which are 0 outside an empty dim.
Dims ProductStrides(DimSpan sizes, DimSpan order) {
  Dims strides = DenseStrides(sizes, order);
  bool outside = false;
  for (const int64_t dim : order) {
    if (outside) strides[dim] = 0;
    outside |= sizes[dim] == 0;
  }
  return strides;
}

bool IsChannelsLast(const View* view) {
  return view->rank() == 4 && IsDenseIn(*view, ChannelsLastOrder(4));
}

// Views of the result's own sizes that are all dense alike hand on their
// layout.
bool FollowAlikeViews(Voters views, TensorSpec& spec) {
  const auto all = [&](auto holds) {
    return std::ranges::all_of(views, holds);
  };
  if (!all([&](const View* v) { return SameDims(v->sizes(), spec.sizes); })) {
    return false;
  }
  if (all(&View::is_row_major)) {
    SetRowMajorStrides(spec.sizes, spec.strides);
  } else if (all(IsChannelsLast)) {
    spec.strides = ProductStrides(spec.sizes, ChannelsLastOrder(4));
  } else if (const DimSpan strides = views[0]->strides();
             all([&](const View* v) {
               return SameDims(v->strides(), strides);
             }) &&
             IsDense(*views[0])) {
    spec.strides.assign(strides.begin(), strides.end());
  } else {
    return false;
  }
  return true;
}

// PyTorch's CPU copies each operand of another dtype, and lays out the result
// by the copies. Its GPU does so only to select among them.
void SetStrides(const Functor& functor, const Stream& stream,
                absl::Span<const Operand> operands, TensorSpec& spec) {
  const View* first = operands.front().view();
  if (functor.rules.order == Order::kRowMajor) {
    return SetRowMajorStrides(spec.sizes, spec.strides);
  }
  if (functor.rules.order == Order::kLikeFirst && first != nullptr &&
      SameDims(first->sizes(), spec.sizes)) {
    spec.strides = SpecLike(*first).strides;
    return;
  }
  const bool converts =
      functor.rules.selects || !StreamInternals::has_gpu_strides(stream);
  absl::InlinedVector<View, 4> copies;
  copies.reserve(operands.size());
  absl::InlinedVector<const View*, 4> views;
  for (int i = 0; i < std::ssize(operands); ++i) {
    const View* view = operands[i].view();
    if (view == nullptr) continue;
    if (converts && i >= functor.rules.conditions &&
        view->dtype() != spec.dtype && !IsDense(*view)) {
      const DimSpan sizes = view->sizes();
      view = &copies.emplace_back(view->data(), view->dtype(), sizes,
                                  DenseStrides(sizes, DimOrder({view}, sizes)));
    }
    views.push_back(view);
  }
  if (functor.rules.order == Order::kByEachBackward) {
    std::ranges::reverse(views);
  }
  // PyTorch makes a 0-dim tensor of a number in a binary op or a selection, so
  // the operands are not alike. Any other, such as lerp's weight, has no say.
  const bool wraps_a_number = views.size() < operands.size() &&
                              (operands.size() <= 2 || functor.rules.selects);
  if (!wraps_a_number && !views.empty() && FollowAlikeViews(views, spec)) {
    return;
  }
  const Dims order = DimOrder(views, spec.sizes);
  spec.strides = std::ranges::is_sorted(order, std::greater())
                     ? RowMajorStrides(spec.sizes)
                     : ProductStrides(spec.sizes, order);
}

[[gnu::cold]] absl::Status BroadcastError(const Functor& functor,
                                          absl::Span<const Operand> operands) {
  std::vector<std::string> sizes;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].view() == nullptr) continue;
    sizes.push_back(absl::StrCat(functor.arguments.names[i],
                                 sizes.empty() ? " has sizes " : " has ",
                                 DimsToString(operands[i].view()->sizes())));
  }
  return absl::InvalidArgumentError(
      absl::StrCat(absl::StrJoin(sizes, " and "), ", which do not broadcast"));
}

// Flattened, since appending to Dims is otherwise a call for each element.
[[gnu::flatten]] void SetRowMajorLayout(DimSpan sizes, TensorSpec& spec) {
  for (const int64_t size : sizes) spec.sizes.push_back(size);
  SetRowMajorStrides(sizes, spec.strides);
}

// Whether the first operand is a row-major view, and each other one is a number
// or such a view of the same sizes, as in most calls. Beside a number the
// strides order the dims, and that of a dim of size 0 or 1 may be anything.
bool IsPlainlyRowMajor(absl::Span<const Operand> operands) {
  const View* first = operands.front().view();
  if (first == nullptr || !first->is_row_major()) return false;
  return std::ranges::all_of(operands.subspan(1), [&](const Operand& operand) {
    const View* view = operand.view();
    return view != nullptr
               ? view->is_row_major() && SameDims(view->sizes(), first->sizes())
               : std::ranges::all_of(first->sizes(),
                                     [](int64_t size) { return size > 1; });
  });
}

[[gnu::noinline]] absl::Status InferAnyLayout(
    const Functor& functor, const Stream& stream,
    absl::Span<const Operand> operands, TensorSpec& spec) {
  for (const Operand& operand : operands) {
    if (operand.view() && !Broadcast(*operand.view(), spec.sizes)) {
      return BroadcastError(functor, operands);
    }
  }
  SetStrides(functor, stream, operands, spec);
  return absl::OkStatus();
}

}  // namespace

absl::Status InferLayout(const Functor& functor, const Stream& stream,
                         absl::Span<const Operand> operands, TensorSpec& spec) {
  if (!IsPlainlyRowMajor(operands)) {
    return InferAnyLayout(functor, stream, operands, spec);
  }
  const View* first = operands.front().view();
  SetRowMajorLayout(first->sizes(), spec);
  if (functor.rules.order == Order::kLikeFirst) {
    spec.strides = SpecLike(*first).strides;
  }
  return absl::OkStatus();
}

}  // namespace gemops::pointwise
