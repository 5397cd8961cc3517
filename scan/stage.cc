#include "gemops/scan/stage.h"

#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/overlap.h"

namespace gemops::scan {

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
  DenseStage stage(stream, staging.order);
  GEMOPS_DECLARE_OR_RETURN(values,
                           stage.ForResult(results.values, staging.dtype));
  GEMOPS_DECLARE_OR_RETURN(indices,
                           stage.ForResult(results.indices, DType::kInt64));
  GEMOPS_DECLARE_OR_RETURN(
      in, stage.Input(input, staging.dtype,
                      staging.in_place ? values : std::nullopt));
  GEMOPS_RETURN_IF_ERROR(
      run(stream, {staging.dtype, static_cast<const std::byte*>(in.data()),
                   values ? static_cast<std::byte*>(values->data()) : nullptr,
                   indices ? indices->data<int64_t>() : nullptr}));
  GEMOPS_RETURN_IF_ERROR(stage.Deliver(values, results.values));
  return stage.Deliver(indices, results.indices);
}

}  // namespace gemops::scan
