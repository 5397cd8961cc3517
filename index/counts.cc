#include "gemops/index/counts.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/index/counting.h"
#include "gemops/index/rows.h"
#include "gemops/index/write.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"

namespace gemops {
namespace {

using index::BytesOf;

// The running sums of some repeats, in memory that `stage` owns.
absl::StatusOr<const int64_t*> EndsOf(const Stream& stream, DenseStage& stage,
                                      const View& repeats) {
  GEMOPS_DECLARE_OR_RETURN(ends, stage.New(repeats.sizes(), DType::kInt64));
  GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, repeats, ends));
  GEMOPS_RETURN_IF_ERROR(index::AccumulateInPlace(stream, ends));
  return ends.data<int64_t>();
}

absl::Status RunRepeat(const Stream& stream, const View& repeats,
                       std::optional<int64_t> size, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(
      index::CheckVector(stream, "repeats", repeats, index::kIndexDTypes));
  const int64_t count = repeats.numel();
  const bool launches = count > 0 && !StreamInternals::only_checks(stream);
  DenseStage stage(stream);
  absl::StatusOr<const int64_t*> ends = nullptr;
  if (launches) ends = EndsOf(stream, stage, repeats);
  GEMOPS_RETURN_IF_ERROR(ends.status());
  if (count == 0) size = 0;
  if (!size) {
    const auto sum = [&](const Stream& own,
                         const View& given) -> absl::StatusOr<int64_t> {
      // A GPU's expansion would report a negative repeat only later.
      if (!own.device().is_cpu()) {
        GEMOPS_DECLARE_OR_RETURN(greatest, index::GreatestOf(own, given));
        if (greatest < 0) return greatest;
      }
      DenseStage own_stage(own);
      GEMOPS_DECLARE_OR_RETURN(sums,
                               launches ? ends : EndsOf(own, own_stage, given));
      return index::Await(own, sums + count - 1);
    };
    GEMOPS_DECLARE_OR_RETURN(total, index::Measure(stream, repeats, sum));
    size = total;
  }
  constexpr std::string_view kProblem =
      "a repeat is negative, or their sum is not output_size";
  if (*size < 0) return absl::OutOfRangeError(kProblem);
  GEMOPS_DECLARE_OR_RETURN(
      out,
      index::ResolveApart(stream, output,
                          RowMajorSpec(repeats.dtype(), {*size}), {&repeats}));
  if (!launches) return absl::OkStatus();
  GEMOPS_DECLARE_OR_RETURN(dense, stage.ForResult(out, out.dtype()));
  GEMOPS_RETURN_IF_ERROR(index::Explained(
      count::Run(stream, count::Expansion{*ends, count, *size, *size,
                                          out.dtype(), BytesOf(*dense), *size}),
      kProblem));
  return stage.Deliver(dense, out);
}

// Sums weights in a fixed order on a GPU, as index_add does.
absl::Status SumInOrder(const Stream& stream, const View& input,
                        const View& weights, const MutableView& out) {
  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(indices, stage.Input(input, DType::kInt64));
  GEMOPS_DECLARE_OR_RETURN(
      slices, index::SelectSlices(out.sizes(), 0, indices, stream.device()));
  return index::Write(stream, nullptr, slices,
                      {weights, Combine::kSum, Ordering::kArithmetic},
                      SpecLike(out), out);
}

absl::Status RunBincount(const Stream& stream, const View& input,
                         std::optional<View> weights, int64_t minlength,
                         Ordering ordering, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(
      index::CheckVector(stream, "input", input, kIntDTypes));
  if (minlength < 0) return absl::InvalidArgumentError("minlength is negative");
  if (weights) {
    GEMOPS_RETURN_IF_ERROR(
        index::CheckVector(stream, "weights", *weights, kAnyDType));
    if (weights->numel() != input.numel()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there are ", weights->numel(), " weights for ",
                       input.numel(), " elements"));
    }
  }
  // PyTorch's result for no elements is int64, whatever the weights.
  const bool is_empty = input.numel() == 0;
  const DType dtype = !weights || is_empty                  ? DType::kInt64
                      : weights->dtype() == DType::kFloat32 ? DType::kFloat32
                                                            : DType::kFloat64;
  const bool only_checks = StreamInternals::only_checks(stream);
  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(ints, only_checks ? input : stage.Input(input));
  GEMOPS_DECLARE_OR_RETURN(
      greatest, is_empty ? 0 : index::Measure(stream, ints, index::GreatestOf));
  if (greatest < 0 || greatest == std::numeric_limits<int64_t>::max()) {
    return absl::InvalidArgumentError(
        absl::StrCat("input has ", greatest, ", which names no bin"));
  }
  const int64_t bins = std::max(is_empty ? 0 : greatest + 1, minlength);
  GEMOPS_DECLARE_OR_RETURN(
      out, index::ResolveApart(stream, output, RowMajorSpec(dtype, {bins}),
                               {&input, weights ? &*weights : nullptr}));
  if (only_checks || bins == 0) return absl::OkStatus();
  if (is_empty) return LaunchFill(stream, Scalar(0).view(), out);

  const std::byte* terms = nullptr;
  if (weights) {
    GEMOPS_DECLARE_OR_RETURN(converted, stage.Input(*weights, dtype));
    if (ordering != Ordering::kNone && !stream.device().is_cpu()) {
      return SumInOrder(stream, ints, converted, out);
    }
    terms = BytesOf(converted);
  }
  GEMOPS_DECLARE_OR_RETURN(dense, stage.ForResult(out, dtype));
  GEMOPS_RETURN_IF_ERROR(LaunchFill(stream, Scalar(0).view(), *dense));
  GEMOPS_RETURN_IF_ERROR(count::Run(
      stream, count::Histogram{{ints.dtype(), BytesOf(ints), ints.numel()},
                               terms,
                               dtype,
                               BytesOf(*dense),
                               greatest + 1}));
  return stage.Deliver(dense, out);
}

absl::Status BincountRow(const Stream& stream, const View& input,
                         const std::optional<View>& weights,
                         std::optional<int64_t> minlength, Ordering ordering,
                         const Output& out) {
  return BincountInto(stream, input, weights, minlength.value_or(0), ordering,
                      out);
}

}  // namespace

absl::Status RepeatInterleaveInto(const Stream& stream, const View& repeats,
                                  std::optional<int64_t> output_size,
                                  const Output& out) {
  GEMOPS_OFFER(stream, "repeat_interleave", repeats, output_size, out);
  return Named("repeat_interleave",
               RunRepeat(stream, repeats, output_size, out));
}

absl::StatusOr<Tensor> RepeatInterleave(const Stream& stream,
                                        const View& repeats,
                                        std::optional<int64_t> output_size) {
  return Allocating(RepeatInterleaveInto, stream, repeats, output_size);
}

absl::Status BincountInto(const Stream& stream, const View& input,
                          const std::optional<View>& weights, int64_t minlength,
                          Ordering ordering, const Output& out) {
  GEMOPS_OFFER(stream, "bincount", input, weights, minlength,
               ordering == Ordering::kNone, out);
  return Named("bincount",
               RunBincount(stream, input, weights, minlength, ordering, out));
}

absl::StatusOr<Tensor> Bincount(const Stream& stream, const View& input,
                                const std::optional<View>& weights,
                                int64_t minlength, Ordering ordering) {
  return Allocating(BincountInto, stream, input, weights, minlength, ordering);
}

GEMOPS_ROWS(
    Declare<RepeatInterleaveInto>("repeat_interleave(repeats, output_size)",
                                  {Family::kIndex, index::kIndexDTypes}),
    Declare<BincountRow>("bincount(input, weights, minlength, any_order)",
                         {Family::kIndex, kIntDTypes}))

}  // namespace gemops
