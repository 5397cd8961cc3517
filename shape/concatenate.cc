// The checks and the inference of a concatenation.

#include "gemops/shape/concatenate.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"
#include "gemops/shape/plan.h"

namespace gemops::shape {
namespace {

[[gnu::cold]] std::string InputName(size_t i) {
  return absl::StrCat("inputs[", i, "]");
}

bool IsSkipped(const View& input) {
  return input.numel() == 0 && input.rank() == 1;
}

// One call, from its inputs to its launch.
class Concatenation {
 public:
  Concatenation(const Stream& stream, const ViewList& inputs)
      : stream_(stream), inputs_(inputs) {}

  absl::Status Cat(int64_t dim, const Output& output) {
    GEMOPS_RETURN_IF_ERROR(Survey(/*stacked=*/false));
    if (spec_.sizes.empty()) [[unlikely]] {
      spec_.sizes = {0};
      dim = 0;
    }
    GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, rank()));
    GEMOPS_RETURN_IF_ERROR(JoinSizes(axis));
    SetJoinedStrides();
    if (Inference* inference = Inference::Of(output)) [[unlikely]] {
      *inference = {spec_, ConcatCall{axis}};
      return absl::OkStatus();
    }
    return Finish({axis, /*stacked=*/false}, output);
  }

  absl::Status Stack(int64_t dim, const Output& output) {
    GEMOPS_RETURN_IF_ERROR(Survey(/*stacked=*/true));
    GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, rank() + 1));
    if (rank() == kMaxRank) [[unlikely]] {
      return absl::InvalidArgumentError(absl::StrCat(
          "rank ", rank() + 1, " is past the limit of ", kMaxRank));
    }
    const Dims sizes = Inserted(spec_.sizes, axis, inputs_.size());
    if (axis == rank()) {
      GEMOPS_RETURN_IF_ERROR(SurveyWithLastDim());
    } else if (channels_last_) {
      SplitJoinedStrides(axis, sizes);
    }
    spec_.sizes = sizes;
    if (spec_.strides.empty()) SetJoinedStrides();
    return Finish({axis, /*stacked=*/true}, output);
  }

 private:
  int rank() const { return static_cast<int>(spec_.sizes.size()); }

  // Checks each input, and finds their dtype, their layout, and the sizes of
  // the first that counts.
  absl::Status Survey(bool stacked) {
    if (inputs_.size() == 0) [[unlikely]] {
      return absl::InvalidArgumentError("inputs is empty");
    }
    return inputs_.ForEach([&](size_t i, const View& input) {
      // A name is worth making only for an error.
      if (input.device() != stream_.device() || !input.Validate().ok()) {
        return ViewError(InputName(i), input, stream_.device());
      }
      if (!stacked && input.rank() == 0) return ZeroDimError(i);
      if (stacked ? i == 0 : spec_.sizes.empty() && !IsSkipped(input)) {
        for (const int64_t size : input.sizes()) spec_.sizes.push_back(size);
        first_ = i;
      } else if (stacked && !SameDims(input.sizes(), spec_.sizes)) {
        return SizesError(i, input, "");
      }
      if (IsStorageOnly(spec_.dtype) || IsStorageOnly(input.dtype())) {
        [[unlikely]] {
          if (i == 0) spec_.dtype = input.dtype();
        }
        GEMOPS_RETURN_IF_ERROR(
            CheckSameDType(InputName(i), spec_.dtype, input));
      } else {
        spec_.dtype = Promote(spec_.dtype, input.dtype());
      }
      channels_last_ = channels_last_ && SuggestsChannelsLast(input);
      return absl::OkStatus();
    });
  }

  // Past their last dim, PyTorch joins inputs that each gain a dim of size 1.
  absl::Status SurveyWithLastDim() {
    channels_last_ = rank() == 3 || rank() == 4;
    if (!channels_last_) return absl::OkStatus();
    return inputs_.ForEach([&](size_t, const View& input) {
      channels_last_ =
          channels_last_ &&
          SuggestsChannelsLast(View(input.data(), input.dtype(),
                                    Inserted(input.sizes(), rank(), 1),
                                    Inserted(input.strides(), rank(), 1)));
      return absl::OkStatus();
    });
  }

  // Before their last dim, it splits a dim of their Cat in two. Sizes so large
  // that they wrap here are refused later.
  void SplitJoinedStrides(int dim, DimSpan stacked) {
    const uint64_t each = spec_.sizes[dim];
    spec_.sizes[dim] = static_cast<int64_t>(each * inputs_.size());
    SetJoinedStrides();
    spec_.strides = Inserted(spec_.strides, dim,
                             static_cast<int64_t>(each * spec_.strides[dim]));
    // As in any reshaped view, a dim of size 1 continues the one after it.
    for (size_t i = stacked.size() - 1; i-- > 0;) {
      if (stacked[i] != 1) continue;
      spec_.strides[i] = static_cast<int64_t>(
          static_cast<uint64_t>(spec_.strides[i + 1]) * stacked[i + 1]);
    }
  }

  // Sets the size along `dim`. The others are the first input's already.
  absl::Status JoinSizes(int dim) {
    int64_t& size = spec_.sizes[dim];
    int64_t total = 0;
    absl::Status status = inputs_.ForEach([&](size_t i, const View& input) {
      if (IsSkipped(input)) return absl::OkStatus();
      if (input.rank() == rank()) size = input.sizes()[dim];
      if (!SameDims(input.sizes(), spec_.sizes)) {
        return SizesError(i, input, absl::StrCat(" except in dim ", dim));
      }
      if (__builtin_add_overflow(total, size, &total)) [[unlikely]] {
        return Refusal(Cause::kTooLarge, absl::StrCat("the sizes along dim ",
                                                      dim, " overflow int64"));
      }
      return absl::OkStatus();
    });
    size = total;
    return status;
  }

  void SetJoinedStrides() {
    if (channels_last_) [[unlikely]] {
      spec_.strides = DenseStrides(spec_.sizes, ChannelsLastOrder(rank()));
    } else {
      SetRowMajorStrides(spec_.sizes, spec_.strides);
    }
  }

  absl::Status Finish(Seam seam, const Output& output) const {
    GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec_, stream_));
    GEMOPS_RETURN_IF_ERROR(IsStorageOnly(spec_.dtype)
                               ? CheckSameDType("out", spec_.dtype, out)
                               : CheckKind(spec_.dtype, out));
    if (out.numel() == 0) return absl::OkStatus();
    GEMOPS_RETURN_IF_ERROR(inputs_.ForEach([&](size_t i, const View& input) {
      return Overlaps(input, out) ? OverlapError("out", InputName(i))
                                  : absl::OkStatus();
    }));
    return LaunchConcatenation(stream_, inputs_, seam, out);
  }

  [[gnu::cold]] static absl::Status ZeroDimError(size_t i) {
    return absl::InvalidArgumentError(
        absl::StrCat(InputName(i), " is 0-dim, so it has no dim to join"));
  }

  [[gnu::cold]] absl::Status SizesError(size_t i, const View& input,
                                        std::string_view exception) const {
    return absl::InvalidArgumentError(
        absl::StrCat(InputName(i), " has sizes ", DimsToString(input.sizes()),
                     ", which must match ",
                     DimsToString(inputs_[first_].sizes()), exception));
  }

  const Stream& stream_;
  const ViewList& inputs_;
  TensorSpec spec_ = {DType::kBool, {}, {}};
  size_t first_ = 0;
  bool channels_last_ = true;
};

}  // namespace

absl::Status Concatenate(const Stream& stream, const ViewList& inputs,
                         int64_t dim, const Output& output) {
  return Concatenation(stream, inputs).Cat(dim, output);
}

absl::Status Stack(const Stream& stream, const ViewList& inputs, int64_t dim,
                   const Output& output) {
  return Concatenation(stream, inputs).Stack(dim, output);
}

}  // namespace gemops::shape
