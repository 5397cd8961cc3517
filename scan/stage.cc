#include "gemops/scan/stage.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::scan {
namespace {

class Stage {
 public:
  Stage(const Stream& stream, DimSpan order) : stream_(stream), order_(order) {}

  bool Suits(const View& view, DType dtype) const {
    return view.dtype() == dtype && IsDenseIn(view, order_);
  }

  absl::StatusOr<MutableView> New(DimSpan sizes, DType dtype) {
    GEMOPS_DECLARE_OR_RETURN(
        copy, Tensor::Empty(stream_, {dtype, Dims(sizes.begin(), sizes.end()),
                                      DenseStrides(sizes, order_)}));
    return MutableView(copies_.emplace_back(std::move(copy)));
  }

  absl::StatusOr<std::optional<MutableView>> ForResult(
      const std::optional<MutableView>& result, DType dtype) {
    if (!result || Suits(*result, dtype)) return result;
    GEMOPS_DECLARE_OR_RETURN(copy, New(result->sizes(), dtype));
    return std::optional(copy);
  }

  // Into `room`, or else into new memory.
  absl::StatusOr<View> Convert(const View& input, DType dtype,
                               const std::optional<MutableView>& room) {
    GEMOPS_DECLARE_OR_RETURN(copy, room ? absl::StatusOr<MutableView>(*room)
                                        : New(input.sizes(), dtype));
    GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream_, input, copy));
    return copy;
  }

  absl::Status Deliver(const std::optional<MutableView>& staged,
                       const std::optional<MutableView>& result) const {
    if (!result || staged->data() == result->data()) return absl::OkStatus();
    return LaunchCopy(stream_, *staged, *result);
  }

 private:
  const Stream& stream_;
  const DimSpan order_;
  absl::InlinedVector<Tensor, 2> copies_;
};

}  // namespace

absl::StatusOr<Results> Resolve(const Stream& stream, const View& input,
                                TensorSpec spec, const Output* values,
                                const Output* indices, bool in_place) {
  Results results;
  if (values != nullptr) {
    const std::string_view name = indices != nullptr ? "values" : "out";
    GEMOPS_DECLARE_OR_RETURN(view, ResolveOutput(name, *values, spec, stream));
    if (!(in_place && IsSameView(view, input)) && Overlaps(view, input)) {
      return OverlapError(name, "input");
    }
    results.values = view;
  }
  if (indices == nullptr) return results;
  spec.dtype = DType::kInt64;
  GEMOPS_DECLARE_OR_RETURN(view,
                           ResolveOutput("indices", *indices, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("indices", spec.dtype, view));
  if (Overlaps(view, input)) return OverlapError("indices", "input");
  if (results.values && Overlaps(view, *results.values)) {
    return OverlapError("indices", "values");
  }
  results.indices = view;
  return results;
}

absl::Status RunStaged(
    const Stream& stream, const Staging& staging, const View& input,
    const Results& results,
    absl::FunctionRef<absl::Status(const Stream&, const DenseArrays&)> run) {
  if (StreamInternals::only_checks(stream)) return absl::OkStatus();
  Stage stage(stream, staging.order);
  GEMOPS_DECLARE_OR_RETURN(values,
                           stage.ForResult(results.values, staging.dtype));
  GEMOPS_DECLARE_OR_RETURN(indices,
                           stage.ForResult(results.indices, DType::kInt64));
  absl::StatusOr<View> in = input;
  if (!stage.Suits(input, staging.dtype)) {
    in = stage.Convert(input, staging.dtype,
                       staging.in_place ? values : std::nullopt);
    GEMOPS_RETURN_IF_ERROR(in.status());
  }
  GEMOPS_RETURN_IF_ERROR(
      run(stream, {staging.dtype, static_cast<const std::byte*>(in->data()),
                   values ? static_cast<std::byte*>(values->data()) : nullptr,
                   indices ? indices->data<int64_t>() : nullptr}));
  GEMOPS_RETURN_IF_ERROR(stage.Deliver(values, results.values));
  return stage.Deliver(indices, results.indices);
}

}  // namespace gemops::scan
