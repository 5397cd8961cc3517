#include "gemops/index/mask.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/index/counting.h"
#include "gemops/index/rows.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

using count::Compaction;

// A mask as the engine takes it, and the running counts of its tiles.
class CountedMask {
 public:
  explicit CountedMask(const Stream& stream)
      : stream_(stream), stage_(stream) {}

  // `mask` has any dtype, and some elements.
  absl::Status Count(const View& mask) {
    const bool is_bytes = SizeOf(mask.dtype()) == 1;
    GEMOPS_DECLARE_OR_RETURN(
        flags, stage_.Input(mask, is_bytes ? mask.dtype() : DType::kBool));
    mask_ = {static_cast<const uint8_t*>(flags.data()), flags.numel()};
    GEMOPS_DECLARE_OR_RETURN(ends, stage_.New({mask_.tiles()}, DType::kInt64));
    ends_ = ends.data<int64_t>();
    GEMOPS_RETURN_IF_ERROR(
        count::Run(stream_, count::TileCounts{mask_, ends_}));
    return index::AccumulateInPlace(stream_, ends);
  }

  // Counts a mask that may be empty, and waits for the total.
  absl::StatusOr<int64_t> Total(const View& mask) {
    if (mask.numel() == 0) return 0;
    return index::Measure(
        stream_, mask, [&](const Stream& own, const View& flags) {
          return &own == &stream_ ? CountAndAwait(flags)
                                  : CountedMask(own).CountAndAwait(flags);
        });
  }

  Compaction Work(Compaction::Kind kind, int64_t capacity, const void* from,
                  const MutableView& to) const {
    return {kind,
            mask_,
            ends_,
            capacity,
            SizeOf(to.dtype()),
            static_cast<const std::byte*>(from),
            static_cast<std::byte*>(to.data())};
  }

 private:
  absl::StatusOr<int64_t> CountAndAwait(const View& mask) {
    GEMOPS_RETURN_IF_ERROR(Count(mask));
    return index::Await(stream_, ends_ + mask_.tiles() - 1);
  }

  const Stream& stream_;
  DenseStage stage_;
  count::Mask mask_ = {};
  int64_t* ends_ = nullptr;
};

bool HasNothingToDo(const Stream& stream, const View& out) {
  return out.numel() == 0 || StreamInternals::only_checks(stream);
}

// Checks both, and expands them to the same sizes.
absl::StatusOr<std::pair<View, View>> Broadcast(const Stream& stream,
                                                const View& input,
                                                const View& mask) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckView("mask", mask, stream.device()));
  if (mask.dtype() != DType::kBool) {
    return absl::InvalidArgumentError(
        absl::StrCat("mask must be bool, but is ", mask.dtype()));
  }
  Dims sizes(std::max(input.rank(), mask.rank()), 1);
  for (const DimSpan own : {input.sizes(), mask.sizes()}) {
    for (size_t back = 1; back <= own.size(); ++back) {
      if (own[own.size() - back] != 1) {
        sizes[sizes.size() - back] = own[own.size() - back];
      }
    }
  }
  const absl::StatusOr<View> values = input.Expand(sizes);
  const absl::StatusOr<View> flags = mask.Expand(sizes);
  if (values.ok() && flags.ok()) return std::pair(*values, *flags);
  return absl::InvalidArgumentError(
      absl::StrCat("input of ", DimsToString(input.sizes()), " and mask of ",
                   DimsToString(mask.sizes()), " do not broadcast"));
}

absl::Status RunNonzero(const Stream& stream, const View& input,
                        const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  CountedMask counted(stream);
  GEMOPS_DECLARE_OR_RETURN(total, counted.Total(input));
  GEMOPS_DECLARE_OR_RETURN(
      out, index::ResolveApart(
               stream, output,
               {DType::kInt64, {total, input.rank()}, {1, total}}, {&input}));
  if (HasNothingToDo(stream, out)) return absl::OkStatus();
  Compaction work =
      counted.Work(Compaction::Kind::kCoordinates, total, nullptr, out);
  work.row_stride = out.strides()[0];
  work.column_stride = out.strides()[1];
  work.rank = input.rank();
  std::ranges::copy(input.sizes(), work.sizes);
  return count::Run(stream, work);
}

absl::Status RunSelect(const Stream& stream, const View& input,
                       const View& mask, const Output& output) {
  GEMOPS_DECLARE_OR_RETURN(both, Broadcast(stream, input, mask));
  CountedMask counted(stream);
  GEMOPS_DECLARE_OR_RETURN(total, counted.Total(both.second));
  GEMOPS_DECLARE_OR_RETURN(
      out,
      index::ResolveApart(stream, output, RowMajorSpec(input.dtype(), {total}),
                          {&input, &mask}));
  if (HasNothingToDo(stream, out)) return absl::OkStatus();
  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(values, stage.Input(both.first));
  GEMOPS_DECLARE_OR_RETURN(dense, stage.ForResult(out, out.dtype()));
  GEMOPS_RETURN_IF_ERROR(count::Run(
      stream,
      counted.Work(Compaction::Kind::kPack, total, values.data(), *dense)));
  return stage.Deliver(dense, out);
}

absl::Status RunScatter(const Stream& stream, const View& input,
                        const View& mask, const View& source,
                        const Output& output) {
  GEMOPS_DECLARE_OR_RETURN(both, Broadcast(stream, input, mask));
  const auto& [values, flags] = both;
  GEMOPS_RETURN_IF_ERROR(CheckView("source", source, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("source", input.dtype(), source));
  GEMOPS_DECLARE_OR_RETURN(
      out, index::ResolveApart(stream, output,
                               RowMajorSpec(input.dtype(), values.sizes()),
                               {&mask, &source}));
  if (!IsSameView(out, values) && Overlaps(out, input)) {
    return OverlapError("out", "input");
  }
  if (HasNothingToDo(stream, out)) return absl::OkStatus();
  CountedMask counted(stream);
  GEMOPS_RETURN_IF_ERROR(counted.Count(flags));
  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(packed, stage.Input(source));
  GEMOPS_DECLARE_OR_RETURN(dense, stage.ForResult(out, out.dtype()));
  if (!IsSameView(*dense, values)) {
    GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, values, *dense));
  }
  GEMOPS_RETURN_IF_ERROR(index::Explained(
      count::Run(stream, counted.Work(Compaction::Kind::kUnpack, source.numel(),
                                      packed.data(), *dense)),
      "mask has more true elements than source has elements"));
  return stage.Deliver(dense, out);
}

}  // namespace

absl::Status NonzeroInto(const Stream& stream, const View& input,
                         const Output& out) {
  GEMOPS_OFFER(stream, "nonzero", input, out);
  return Named("nonzero", RunNonzero(stream, input, out));
}

absl::StatusOr<Tensor> Nonzero(const Stream& stream, const View& input) {
  return Allocating(NonzeroInto, stream, input);
}

absl::Status MaskedSelectInto(const Stream& stream, const View& input,
                              const View& mask, const Output& out) {
  GEMOPS_OFFER(stream, "masked_select", input, mask, out);
  return Named("masked_select", RunSelect(stream, input, mask, out));
}

absl::StatusOr<Tensor> MaskedSelect(const Stream& stream, const View& input,
                                    const View& mask) {
  return Allocating(MaskedSelectInto, stream, input, mask);
}

absl::Status MaskedScatterInto(const Stream& stream, const View& input,
                               const View& mask, const View& source,
                               const Output& out) {
  GEMOPS_OFFER(stream, "masked_scatter", input, mask, source, out);
  return Named("masked_scatter", RunScatter(stream, input, mask, source, out));
}

absl::StatusOr<Tensor> MaskedScatter(const Stream& stream, const View& input,
                                     const View& mask, const View& source) {
  return Allocating(MaskedScatterInto, stream, input, mask, source);
}

GEMOPS_ROWS(Declare<NonzeroInto>("nonzero(input)", index::kFacts),
            Declare<MaskedSelectInto>("masked_select(input, mask)",
                                      index::kFacts),
            Declare<MaskedScatterInto>("masked_scatter(input, mask, source)",
                                       index::kFacts))

}  // namespace gemops
