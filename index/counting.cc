#include "gemops/index/counting.h"

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/engines/scan/engine.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/transfer.h"

namespace gemops::index {

absl::Status CheckVector(const Stream& stream, std::string_view name,
                         const View& view, DTypeSet dtypes) {
  GEMOPS_RETURN_IF_ERROR(CheckView(name, view, stream.device()));
  if (!dtypes.Has(view.dtype())) {
    return Named(name, NotImplementedFor(view.dtype()));
  }
  if (view.rank() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(name, " must have one dim, but its sizes are ",
                   DimsToString(view.sizes())));
}

absl::StatusOr<MutableView> ResolveApart(
    const Stream& stream, const Output& output, const TensorSpec& spec,
    std::initializer_list<const View*> inputs) {
  GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", spec.dtype, out));
  for (const View* input : inputs) {
    if (input != nullptr && Overlaps(out, *input)) {
      return OverlapError("out", "an input");
    }
  }
  return out;
}

absl::Status AccumulateInPlace(const Stream& stream,
                               const MutableView& counts) {
  if (counts.numel() == 1) return absl::OkStatus();
  auto* const data = static_cast<std::byte*>(counts.data());
  return scan::Run(stream, {{DType::kInt64, data, data, nullptr},
                            scan::Scanner::kSum,
                            1,
                            counts.numel(),
                            1});
}

absl::StatusOr<int64_t> Await(const Stream& stream, const int64_t* number) {
  if (stream.device().is_cpu()) return *number;
  // Not Stream::Synchronize(), which would also report an earlier op's divisor
  // of zero, and so lose it if this op's caller tried another way.
  Queue& queue = StreamInternals::queue(stream);
  int64_t value = 0;
  GEMOPS_RETURN_IF_ERROR(queue.CopyToHost(&value, number, sizeof(value)));
  GEMOPS_RETURN_IF_ERROR(queue.Synchronize());
  return value;
}

absl::StatusOr<int64_t> GreatestOf(const Stream& stream, const View& ints) {
  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(dense, stage.Input(ints));
  GEMOPS_DECLARE_OR_RETURN(greatest, stage.New({}, DType::kInt64));
  GEMOPS_RETURN_IF_ERROR(LaunchFill(stream, Scalar(0).view(), greatest));
  GEMOPS_RETURN_IF_ERROR(count::Run(
      stream, count::Greatest{{dense.dtype(), BytesOf(dense), dense.numel()},
                              static_cast<uint64_t*>(greatest.data())}));
  return Await(stream, greatest.data<int64_t>());
}

absl::StatusOr<int64_t> Measure(
    const Stream& stream, const View& input,
    absl::FunctionRef<absl::StatusOr<int64_t>(const Stream&, const View&)>
        measure) {
  if (!StreamInternals::only_checks(stream)) return measure(stream, input);
  GEMOPS_DECLARE_OR_RETURN(copy, ToHost(stream, input));
  return measure(Stream(), copy);
}

absl::Status Explained(const absl::Status& status, std::string_view message) {
  return absl::IsOutOfRange(status) && status.message().empty()
             ? absl::OutOfRangeError(message)
             : status;
}

}  // namespace gemops::index
