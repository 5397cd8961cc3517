#include "gemops/optimize/unscale.h"

#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/footprint.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/overlap.h"
#include "gemops/optimize/work.h"

namespace gemops {
namespace {

constexpr std::string_view kRow = "_amp_foreach_non_finite_check_and_unscale_";

absl::Status CheckNumber(const Stream& stream, std::string_view name,
                         const View& view) {
  GEMOPS_RETURN_IF_ERROR(CheckView(name, view, stream.device()));
  if (view.dtype() == DType::kFloat32 && view.numel() == 1) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(name, " is not one float32"));
}

absl::Status Check(const Stream& stream, const ViewList& gradients,
                   const View& found, const View& scale) {
  GEMOPS_RETURN_IF_ERROR(CheckNumber(stream, "found_infinity", found));
  GEMOPS_RETURN_IF_ERROR(CheckNumber(stream, "inverse_scale", scale));
  Footprint footprint;
  footprint.Add(found, /*is_written=*/true);
  footprint.Add(scale, /*is_written=*/false);
  GEMOPS_RETURN_IF_ERROR(gradients.ForEach([&](size_t, const View& view) {
    GEMOPS_RETURN_IF_ERROR(CheckView("a gradient", view, stream.device()));
    if (!IsFloating(view.dtype())) return NotImplementedFor(view.dtype());
    if (!view.is_row_major() && OverlapsItself(view)) {
      return Refusal(Cause::kSelfOverlap,
                     "a gradient overlaps itself in memory");
    }
    if (view.numel() > 0) footprint.Add(view, /*is_written=*/true);
    return absl::OkStatus();
  }));
  return footprint.HasConflict() ? OverlapError("an array", "another")
                                 : absl::OkStatus();
}

absl::Status Run(const Stream& stream, const ViewList& gradients,
                 const MutableView& found, const View& scale) {
  GEMOPS_RETURN_IF_ERROR(Check(stream, gradients, found, scale));
  const auto* const loops = stream.device().is_cpu()
                                ? optimize::UnscaleOnCpu(0)
                                : optimize::UnscaleOnAccelerator(0);
  if (loops == nullptr) return SkipLaunch(stream);
  std::vector<optimize::UnscaleItem> items[kDTypeCount];
  // A gradient with gaps is unscaled in a copy.
  DenseStage stage(stream);
  std::vector<std::pair<View, MutableView>> copies;
  GEMOPS_RETURN_IF_ERROR(gradients.ForEach([&](size_t, const View& view) {
    if (view.numel() == 0) return absl::OkStatus();
    const void* data = view.lowest();
    if (!IsDense(view)) {
      GEMOPS_DECLARE_OR_RETURN(copy, stage.Input(view));
      data = copies.emplace_back(copy, declare::Mutable(view)).first.data();
    }
    items[static_cast<int>(view.dtype())].push_back(
        {view.numel(), static_cast<std::byte*>(const_cast<void*>(data))});
    return absl::OkStatus();
  }));
  for (int dtype = 0; dtype < kDTypeCount; ++dtype) {
    if (items[dtype].empty()) continue;
    GEMOPS_RETURN_IF_ERROR(loops->engine->run(
        *loops, stream,
        {{static_cast<DType>(dtype), scale.data<float>(), found.data<float>()},
         items[dtype].data(),
         items[dtype].size()}));
  }
  for (const auto& [copy, home] : copies) {
    GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, copy, home));
  }
  return absl::OkStatus();
}

absl::Status OfList(const Stream& stream, const ViewList& gradients,
                    const MutableView& found, const View& scale) {
  return Named("unscale", Run(stream, gradients, found, scale));
}

}  // namespace

absl::Status Unscale(const Stream& stream,
                     absl::Span<const MutableView> gradients,
                     const MutableView& found_infinity,
                     const View& inverse_scale) {
  const std::vector<View> views(gradients.begin(), gradients.end());
  GEMOPS_OFFER(stream, kRow, absl::MakeConstSpan(views), found_infinity,
               inverse_scale);
  return OfList(stream, ViewList(views), found_infinity, inverse_scale);
}

GEMOPS_ROWS(Declare<OfList>(
    "_amp_foreach_non_finite_check_and_unscale_(self, found_inf, inv_scale)",
    {Family::kOptimize, kFloatDTypes}))

}  // namespace gemops
