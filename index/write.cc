#include "gemops/index/write.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/dtype_set.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/engines/gather/engine.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/index/locate.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::index {
namespace {

// With fewer elements than this for each single half that is written, the CPU
// is faster to widen a whole table than to sort.
constexpr int64_t kWidenedPerEntry = 64;
// The same for a mean, for which it counts the writes to each element.
constexpr int64_t kCountedPerEntry = 16;

// The source, unless it is one number that the host can read.
const View* TensorOf(const Operand& source) {
  const View* view = source.view();
  return view != nullptr && (view->rank() > 0 || !view->device().is_cpu())
             ? view
             : nullptr;
}

Immediate Converted(const View& number, DType dtype) {
  Immediate converted = {};
  cpu::Cast(number.data(), number.dtype(), &converted, dtype, 1);
  return converted;
}

// By the table's strides. The dims that the indices pick for keep their order,
// so that the writes to one element do.
Dims OrderOf(const View& table, const Selection& selection) {
  uint64_t of_picked = UINT64_MAX;
  for (const Selection::Key& key : selection.keys) {
    of_picked =
        std::min(of_picked, Spacing(selection.BoundsOf(table, key).stride));
  }
  const auto spacing = [&](int64_t dim) {
    const auto walked = static_cast<int>(selection.table_dims[dim]);
    return std::pair(
        walked < 0 ? of_picked : Spacing(ByteStride(table, walked)), -dim);
  };
  Dims order(selection.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, spacing);
  return order;
}

void SetRules(const Writing& writing, Update& update) {
  DType& dtype = update.iteration.dtype;
  ScatterRules& rules = update.rules;
  rules = {.combine = writing.combine,
           .includes_self = writing.includes_self,
           .scale = Converted(writing.scale.view(), Widened(dtype)),
           .skipped = writing.skipped};
  const bool has_tensor = TensorOf(writing.source) != nullptr;
  if (!has_tensor) {
    const View* view = writing.source.view();
    Slot& slot = update.iteration.slots[kDenseSlot];
    slot = {Slot::Role::kImmediate, dtype, dtype};
    slot.immediate =
        Converted(view ? *view : writing.source.scalar().view(), dtype);
  }
  if (rules.combine == Combine::kReplace) {
    rules.may_race = writing.ordering != Ordering::kAll || !has_tensor;
    rules.includes_self = true;
    dtype = BitsDType(dtype);
    rules.scale = Converted(Scalar(1).view(), dtype);
    return;
  }
  rules.may_race = writing.ordering == Ordering::kNone || !IsFloating(dtype);
  if (dtype != DType::kBool) return;
  dtype = DType::kUInt8;
  if (rules.combine == Combine::kSum) rules.combine = Combine::kMax;
  if (rules.combine == Combine::kProduct) rules.combine = Combine::kMin;
}

bool NeedsSort(const Stream& stream, const Update& update) {
  const DType dtype = update.iteration.dtype;
  const ScatterRules& rules = update.rules;
  if (rules.combine == Combine::kMean) return true;
  if (stream.device().is_cpu()) return IsHalf(dtype);
  return !rules.may_race ||
         (SizeOf(dtype) == 1 && rules.combine != Combine::kReplace);
}

// Has the selected elements start afresh.
absl::Status Reset(const Stream& stream, const Update& update) {
  const auto reset = std::make_unique<Update>(update);
  const DType dtype = update.iteration.dtype;
  Slot& slot = reset->iteration.slots[kDenseSlot];
  slot = {Slot::Role::kImmediate, dtype, dtype};
  VisitDType(dtype, [&]<class T>(T) {
    const auto identity = IdentityOf<lanes::LaneFor<T>>(update.rules.combine);
    slot.immediate = Converted(View(&identity, {}), dtype);
  });
  for (int i = 0; i < reset->iteration.loop.rank; ++i) {
    reset->iteration.loop.axes[i].stride[kDenseSlot] = 0;
  }
  reset->iteration.dtype = BitsDType(dtype);
  reset->rules = {.may_race = true, .skipped = update.rules.skipped};
  return EngineFor(stream)->scatter(stream, *reset);
}

absl::Status Start(const Stream& stream, const View* input,
                   const MutableView& out) {
  if (input == nullptr) return LaunchFill(stream, Scalar(0).view(), out);
  return IsSameView(*input, out) ? absl::OkStatus()
                                 : LaunchCopy(stream, *input, out);
}

absl::Status Run(const Stream& stream, const View* input,
                 const Selection& selection, const Writing& writing,
                 const MutableView& out);

absl::Status RunWidened(const Stream& stream, const View* input,
                        const Selection& selection, Writing writing,
                        const MutableView& out) {
  const auto wide_like = [&](const View& view) {
    return Tensor::Empty(stream, {DType::kFloat32, SpecLike(view).sizes,
                                  SpecLike(view).strides});
  };
  const View& source = *writing.source.view();
  GEMOPS_DECLARE_OR_RETURN(wide_source, wide_like(source));
  GEMOPS_DECLARE_OR_RETURN(wide, wide_like(out));
  GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, source, wide_source));
  writing.source = wide_source;
  GEMOPS_RETURN_IF_ERROR(Run(stream, input, selection, writing, wide));
  return LaunchCopy(stream, wide, out);
}

// A mean on the CPU, as a scatter of sums and one of counts.
absl::Status RunAsSums(const Stream& stream, const View* input,
                       const Selection& selection, Writing writing,
                       const MutableView& out) {
  TensorSpec spec = SpecLike(out);
  spec.dtype = Widened(out.dtype());
  GEMOPS_DECLARE_OR_RETURN(sums, Tensor::Empty(stream, spec));
  spec.dtype = DType::kInt64;
  GEMOPS_DECLARE_OR_RETURN(counts, Tensor::Empty(stream, spec));
  GEMOPS_RETURN_IF_ERROR(Run(stream, nullptr, selection,
                             {.source = 1,
                              .combine = Combine::kSum,
                              .ordering = writing.ordering,
                              .skipped = writing.skipped},
                             counts));
  DenseStage stage(stream);
  const View& source = *writing.source.view();
  GEMOPS_DECLARE_OR_RETURN(
      terms, IsHalf(out.dtype()) ? stage.Input(source, sums.dtype()) : source);
  writing.source = terms;
  writing.combine = Combine::kSum;
  GEMOPS_RETURN_IF_ERROR(Run(stream, input, selection, writing, sums));
  VisitDType(sums.dtype(), [&]<class T>(T) {
    auto* const totals = static_cast<lanes::LaneFor<T>*>(sums.data());
    const int64_t* const each = counts.data<int64_t>();
    const auto divide = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        // Without a branch: which elements were written is hard to predict.
        const auto mean = MeanOf(
            totals[i], std::max<int64_t>(each[i] + writing.includes_self, 1));
        totals[i] = each[i] > 0 ? mean : totals[i];
      }
    };
    constexpr double kDivisionBytes = 64;
    cpu::ParallelForBytes(stream.executor(), sums.numel(),
                          kDivisionBytes * static_cast<double>(sums.numel()),
                          divide);
  });
  return LaunchCopy(stream, sums, out);
}

// On a device that has an engine.
absl::Status Run(const Stream& stream, const View* input,
                 const Selection& selection, const Writing& writing,
                 const MutableView& out) {
  const Engine& engine = *EngineFor(stream);
  const View* source = TensorOf(writing.source);
  Tensor joined;
  Update update;
  GEMOPS_RETURN_IF_ERROR(Locate(stream, out, selection, source,
                                OrderOf(out, selection), joined, update));
  SetRules(writing, update);
  if (!NeedsSort(stream, update)) {
    GEMOPS_RETURN_IF_ERROR(Start(stream, input, out));
    if (!update.rules.includes_self) {
      GEMOPS_RETURN_IF_ERROR(Reset(stream, update));
    }
    return engine.scatter(stream, update);
  }

  const Segments segments(update);
  const int64_t entries = segments.entries.Count();
  if (stream.device().is_cpu() && source != nullptr &&
      segments.columns.rank == 0) {
    const bool is_mean = writing.combine == Combine::kMean;
    if (out.numel() / (is_mean ? kCountedPerEntry : kWidenedPerEntry) <
        entries) {
      return (is_mean ? RunAsSums : RunWidened)(stream, input, selection,
                                                writing, out);
    }
  }
  if (!segments.fits()) {
    return absl::UnimplementedError(
        absl::StrCat(entries, " indices into ", out.numel(),
                     " elements are too many to sort"));
  }
  GEMOPS_RETURN_IF_ERROR(Start(stream, input, out));
  return engine.reduce_segments(stream, update, segments);
}

absl::Status CheckAndRun(const Stream& stream, const View* input,
                         const Selection& selection, const Writing& writing,
                         const MutableView& out) {
  GEMOPS_RETURN_IF_ERROR(
      CheckRange(stream, out, selection, /*reads=*/stream.device().is_cpu()));
  const bool adds_nothing =
      out.dtype() == DType::kBool && AsDouble(writing.scale) == 0;
  if (CountOf(selection.sizes) == 0 || adds_nothing) {
    return Start(stream, input, out);
  }
  if (EngineFor(stream) == nullptr) return SkipLaunch(stream);
  return Run(stream, input, selection, writing, out);
}

}  // namespace

absl::Status Write(const Stream& stream, const View* input,
                   const Selection& selection, const Writing& writing,
                   const TensorSpec& spec, const Output& output) {
  const View* source = TensorOf(writing.source);
  // In a host fallback, a 0-dim source may have come from the vendor's device.
  if ((source == nullptr && !StreamInternals::stands_in(stream)) ||
      writing.combine != Combine::kReplace) {
    GEMOPS_RETURN_IF_ERROR(CheckDType(spec.dtype));
  }
  if (writing.combine == Combine::kMean && spec.dtype == DType::kBool) {
    return absl::UnimplementedError("bools have no mean");
  }
  GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", spec.dtype, out));
  GEMOPS_RETURN_IF_ERROR(CheckApart(out, selection));
  if (input != nullptr && !IsSameView(*input, out) && Overlaps(*input, out)) {
    return OverlapError("out", "input");
  }
  if (source != nullptr && Overlaps(*source, out)) {
    return OverlapError("out", "source");
  }
  return CheckAndRun(stream, input, selection, writing, out);
}

}  // namespace gemops::index
