#include "gemops/window/front_end.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/engines/window/engine.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::window {
namespace {

struct Arguments {
  const View& source;
  const View* read_indices;
  const Output& out;
  const Output* written_indices;
};

// The dims from the innermost, for a tensor with a batch.
DimSpan ChannelsLast(int rank) {
  static constexpr int64_t kOfSignals[] = {1, 2, 0};
  return rank == 3 ? DimSpan(kOfSignals) : ChannelsLastOrder(rank);
}

// The elements in the larger plane of the two images.
int64_t LargestPlane(const Filter& filter, int64_t channels) {
  const int64_t pixels =
      std::max(int64_t{filter.rows.input} * filter.columns.input,
               int64_t{filter.rows.output} * filter.columns.output);
  return pixels > std::numeric_limits<int64_t>::max() / channels
             ? std::numeric_limits<int64_t>::max()
             : pixels * channels;
}

absl::StatusOr<MutableView> Resolve(const Stream& stream, std::string_view name,
                                    const Output& output,
                                    const TensorSpec& spec,
                                    const Arguments& arguments) {
  GEMOPS_DECLARE_OR_RETURN(view, ResolveOutput(name, output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType(name, spec.dtype, view));
  for (const View* read : {&arguments.source, arguments.read_indices}) {
    if (read != nullptr && Overlaps(view, *read)) {
      return OverlapError(name, "an input");
    }
  }
  return view;
}

absl::Status Launch(const Stream& stream, const Plan& plan,
                    const Arguments& arguments, const MutableView& result,
                    const std::optional<MutableView>& indices) {
  const int rank = result.rank();
  const int64_t channels = result.sizes()[rank - plan.dims - 1];
  // The result's layout decides, unless it is dense in both.
  const auto is_channels_last = [&](const View& view) {
    return IsDenseIn(view, ChannelsLast(rank));
  };
  const bool keeps_channels =
      rank == plan.dims + 2 && is_channels_last(result) &&
      (!result.is_row_major() || is_channels_last(arguments.source)) &&
      LargestPlane(plan.filter, channels) <=
          std::numeric_limits<int32_t>::max();

  DenseStage stage(stream, keeps_channels ? ChannelsLast(rank) : DimSpan());
  GEMOPS_DECLARE_OR_RETURN(source, stage.Input(arguments.source));
  GEMOPS_DECLARE_OR_RETURN(dense, stage.ForResult(result, result.dtype()));
  GEMOPS_DECLARE_OR_RETURN(dense_indices,
                           stage.ForResult(indices, DType::kInt64));
  Work work = {
      plan.filter,
      result.dtype(),
      CountOf(result.sizes().first(keeps_channels ? 1 : rank - plan.dims)),
      static_cast<int32_t>(keeps_channels ? channels : 1),
      static_cast<const std::byte*>(source.data()),
      static_cast<std::byte*>(dense->data()),
      indices ? dense_indices->data<int64_t>() : nullptr};
  if (arguments.read_indices != nullptr) {
    GEMOPS_DECLARE_OR_RETURN(given, stage.Input(*arguments.read_indices));
    work.indices = const_cast<int64_t*>(given.data<int64_t>());
  }
  GEMOPS_RETURN_IF_ERROR(Run(stream, work));
  GEMOPS_RETURN_IF_ERROR(stage.Deliver(dense, result));
  return stage.Deliver(dense_indices, indices);
}

absl::Status Finish(const Stream& stream, const Plan& plan, DimSpan sizes,
                    const Arguments& arguments) {
  if (LargestPlane(plan.filter, 1) > std::numeric_limits<int32_t>::max()) {
    return absl::InvalidArgumentError("a plane has 2^31 elements or more");
  }
  TensorSpec spec = RowMajorSpec(arguments.source.dtype(), sizes);
  // Where a result is dense in both layouts, this GPU kernel of PyTorch's
  // leaves its strides row-major.
  const bool stays_row_major =
      plan.filter.method == Method::kAdaptiveAverage &&
      plan.filter.is_backward && StreamInternals::has_gpu_strides(stream) &&
      plan.is_channels_last &&
      (sizes[1] == 1 || CountOf(sizes.subspan(2)) == 1);
  if (plan.is_channels_last && !stays_row_major) {
    spec.strides = DenseStrides(sizes, ChannelsLast(std::ssize(sizes)));
  }
  const bool writes_indices = arguments.written_indices != nullptr;
  GEMOPS_DECLARE_OR_RETURN(
      result, Resolve(stream, writes_indices ? "values" : "out", arguments.out,
                      spec, arguments));
  std::optional<MutableView> indices;
  if (writes_indices) {
    spec.dtype = DType::kInt64;
    GEMOPS_DECLARE_OR_RETURN(
        view, Resolve(stream, "indices", *arguments.written_indices, spec,
                      arguments));
    if (Overlaps(view, result)) return OverlapError("indices", "values");
    indices = view;
  }
  if (result.numel() == 0 || StreamInternals::only_checks(stream)) {
    return absl::OkStatus();
  }
  return Launch(stream, plan, arguments, result, indices);
}

absl::Status CheckLikeOutput(const Stream& stream, std::string_view name,
                             const View& view, DType dtype, DimSpan sizes) {
  GEMOPS_RETURN_IF_ERROR(CheckView(name, view, stream.device()));
  if (view.dtype() == dtype && view.sizes() == sizes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(name, " must be ", dtype, DimsToString(sizes), ", but is ",
                   view.dtype(), DimsToString(view.sizes())));
}

absl::Status CheckGradient(const Stream& stream, DimSpan sizes, DType dtype,
                           const View& grad, const View* indices) {
  if (!IsFloating(dtype)) return NotImplementedFor(dtype);
  GEMOPS_RETURN_IF_ERROR(CheckLikeOutput(stream, "grad", grad, dtype, sizes));
  if (indices == nullptr) return absl::OkStatus();
  return CheckLikeOutput(stream, "indices", *indices, DType::kInt64, sizes);
}

}  // namespace

Dims Plan::OutputSizes() const {
  Dims sizes = input_sizes;
  sizes.back() = filter.columns.output;
  if (dims == 2) sizes[sizes.size() - 2] = filter.rows.output;
  return sizes;
}

absl::StatusOr<int32_t> Checked(std::string_view name, int64_t value,
                                int64_t least) {
  if (value >= least && value < kSizeLimit) return static_cast<int32_t>(value);
  return absl::InvalidArgumentError(absl::StrCat(
      name, " must be at least ", least, " and below 2^29, but is ", value));
}

absl::StatusOr<Plan> PlanFor(Method method, int dims, DimSpan input_sizes) {
  const int64_t leading = std::ssize(input_sizes) - dims;
  if ((leading != 1 && leading != 2) || input_sizes[leading - 1] < 1 ||
      input_sizes[0] < 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "input must have channels and then ", dims,
        " more dims, with or without a batch before them, but its sizes are ",
        DimsToString(input_sizes)));
  }
  Plan plan = {dims,
               Dims(input_sizes.begin(), input_sizes.end()),
               {method, /*is_backward=*/false, {}, {}}};
  for (int i = 0; i < dims; ++i) {
    GEMOPS_DECLARE_OR_RETURN(
        size, Checked("the input's size", input_sizes[leading + i], 1));
    plan.axis(i).input = size;
  }
  return plan;
}

absl::StatusOr<Plan> PlanFor(const Stream& stream, Method method, int dims,
                             const View& input, DTypeSet dtypes) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  if (!dtypes.Has(input.dtype())) return NotImplementedFor(input.dtype());
  GEMOPS_DECLARE_OR_RETURN(plan, PlanFor(method, dims, input.sizes()));
  plan.is_channels_last = SuggestsChannelsLast(input);
  return plan;
}

absl::Status Forward(std::string_view name, const Stream& stream,
                     const absl::StatusOr<Plan>& plan, const View& input,
                     const Output& out, const Output* indices) {
  if (!plan.ok()) return Named(name, plan.status());
  return Named(name, Finish(stream, *plan, plan->OutputSizes(),
                            {input, nullptr, out, indices}));
}

absl::Status Backward(std::string_view name, const Stream& stream,
                      absl::StatusOr<Plan> plan, DType dtype, const View& grad,
                      const Output& out, const View* indices) {
  if (!plan.ok()) return Named(name, plan.status());
  GEMOPS_RETURN_IF_ERROR(Named(
      name, CheckGradient(stream, plan->OutputSizes(), dtype, grad, indices)));
  plan->filter.is_backward = true;
  return Named(name, Finish(stream, *plan, plan->input_sizes,
                            {grad, indices, out, nullptr}));
}

}  // namespace gemops::window
