#include "gemops/ops/view.h"

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/plan.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/named.h"

namespace gemops {
namespace {

[[gnu::cold]] absl::Status Refuse(const View& view, std::string_view reason) {
  return absl::InvalidArgumentError(
      absl::StrCat("sizes ", DimsToString(view.sizes()), " with strides ",
                   DimsToString(view.strides()), " ", reason));
}

absl::StatusOr<View> Validated(std::string_view name, View view) {
  GEMOPS_RETURN_IF_ERROR(Named(name, view.Validate()));
  return view;
}

// Fills in a size of -1, and checks that `sizes` then hold `count` elements.
bool FitSizes(Dims& sizes, int64_t count) {
  int64_t* unknown = nullptr;
  int64_t known = 1;
  for (int64_t& size : sizes) {
    if (size == -1 && unknown == nullptr) {
      unknown = &size;
    } else if (size < 0 || __builtin_mul_overflow(known, size, &known)) {
      return false;
    }
  }
  if (unknown == nullptr) return known == count;
  if (known == 0) return false;
  *unknown = count / known;
  return count % known == 0;
}

}  // namespace

View::View(const void* data, DType dtype, DimSpan sizes, Device device)
    : View(data, dtype, sizes, RowMajorStrides(sizes), device) {}

int64_t View::numel() const {
  uint64_t count = 1;
  for (const int64_t size : sizes_) count *= size;
  return static_cast<int64_t>(count);
}

absl::Status View::Validate() const {
  if (dtype_ > DType::kFloat64) {
    return absl::InvalidArgumentError(
        absl::StrCat("dtype ", static_cast<int>(dtype_), " is unknown"));
  }
  if (sizes_.size() > kMaxRank) {
    return absl::InvalidArgumentError(absl::StrCat(
        "rank ", sizes_.size(), " is past the limit of ", kMaxRank));
  }
  if (sizes_.size() != strides_.size()) {
    return Refuse(*this, "differ in length");
  }

  const int64_t element = SizeOf(dtype_);
  int64_t count = 1;  // As if no size were 0, so that any part of it fits too.
  int64_t span = 1;
  bool empty = false;
  bool overflow = false;
  for (size_t dim = 0; dim < sizes_.size(); ++dim) {
    if (sizes_[dim] < 0) return Refuse(*this, "have a negative size");
    empty |= sizes_[dim] == 0;
    const int64_t size = std::max<int64_t>(sizes_[dim], 1);
    int64_t reach = 0;
    overflow |= __builtin_mul_overflow(count, size, &count);
    overflow |= __builtin_mul_overflow(size - 1, strides_[dim], &reach);
    overflow |= __builtin_add_overflow(span, reach, &span);
  }
  int64_t end = 0;
  if (overflow || __builtin_mul_overflow(span, element, &span) ||
      __builtin_add_overflow(reinterpret_cast<intptr_t>(data_), span, &end)) {
    return Refuse(*this, "overflow int64");
  }
  for (const int64_t stride : strides_) {
    if (stride < 0) return Refuse(*this, "have a negative stride");
  }

  if (empty) return absl::OkStatus();
  if (data_ == nullptr) return Refuse(*this, "have null data");
  if ((reinterpret_cast<uintptr_t>(data_) & (element - 1)) != 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "data at 0x", absl::Hex(data_), " is misaligned for ", dtype_));
  }
  return absl::OkStatus();
}

absl::StatusOr<View> View::Slice(int64_t dim, int64_t start, int64_t stop,
                                 int64_t step) const {
  GEMOPS_RETURN_IF_ERROR(Named("slice", Validate()));
  if (rank() == 0) return absl::OutOfRangeError("slice: the view is 0-dim");
  GEMOPS_DECLARE_OR_RETURN(axis, Named("slice", WrapDim(dim, rank())));
  if (step <= 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("slice: step ", step, " is not positive"));
  }
  const int64_t size = sizes_[axis];
  const auto clamp = [size](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  start = clamp(start);
  stop = clamp(stop);

  View slice = *this;
  slice.sizes_[axis] = start < stop ? (stop - start - 1) / step + 1 : 0;
  // Only a step past the end can overflow, and that one is never taken.
  if (__builtin_mul_overflow(strides_[axis], step, &slice.strides_[axis])) {
    slice.strides_[axis] = strides_[axis];
  }
  if (slice.numel() != 0) {
    slice.data_ =
        static_cast<const std::byte*>(data_) + start * ByteStride(*this, axis);
  }
  return slice;
}

absl::StatusOr<View> View::Transpose(int64_t dim0, int64_t dim1) const {
  GEMOPS_RETURN_IF_ERROR(Named("transpose", Validate()));
  GEMOPS_DECLARE_OR_RETURN(first, Named("transpose", WrapDim(dim0, rank())));
  GEMOPS_DECLARE_OR_RETURN(second, Named("transpose", WrapDim(dim1, rank())));
  View transposed = *this;
  if (first != second) {
    std::swap(transposed.sizes_[first], transposed.sizes_[second]);
    std::swap(transposed.strides_[first], transposed.strides_[second]);
  }
  return transposed;
}

absl::StatusOr<View> View::Permute(DimSpan dims) const {
  GEMOPS_RETURN_IF_ERROR(Named("permute", Validate()));
  const auto refuse = [&] {
    return absl::InvalidArgumentError(
        absl::StrCat("permute: dims ", DimsToString(dims), " do not permute ",
                     rank(), " dims"));
  };
  if (dims.size() != sizes_.size()) return refuse();
  View permuted = *this;
  std::bitset<kMaxRank> seen;
  for (int i = 0; i < rank(); ++i) {
    GEMOPS_DECLARE_OR_RETURN(dim, Named("permute", WrapDim(dims[i], rank())));
    if (seen[dim]) return refuse();
    seen[dim] = true;
    permuted.sizes_[i] = sizes_[dim];
    permuted.strides_[i] = strides_[dim];
  }
  return permuted;
}

absl::StatusOr<View> View::Expand(DimSpan sizes) const {
  GEMOPS_RETURN_IF_ERROR(Named("expand", Validate()));
  const auto refuse = [&] {
    return Named("expand",
                 Refuse(*this, "cannot expand to " + DimsToString(sizes)));
  };
  if (sizes.size() < sizes_.size()) return refuse();
  View expanded(data_, dtype_, sizes, Dims(sizes.size(), 0), device_);
  for (size_t dim = 0; dim < sizes_.size(); ++dim) {
    const size_t to = dim + sizes.size() - sizes_.size();
    if (sizes[to] == -1 || sizes[to] == sizes_[dim]) {
      expanded.sizes_[to] = sizes_[dim];
      expanded.strides_[to] = strides_[dim];
    } else if (sizes_[dim] != 1) {
      return refuse();
    }
  }
  return Validated("expand", std::move(expanded));
}

absl::StatusOr<View> View::Reshape(DimSpan sizes) const {
  GEMOPS_RETURN_IF_ERROR(Named("reshape", Validate()));
  Dims fitted(sizes.begin(), sizes.end());
  if (!FitSizes(fitted, numel())) {
    return Named("reshape",
                 Refuse(*this, "cannot reshape to " + DimsToString(sizes)));
  }
  View reshaped(data_, dtype_, fitted, device_);
  if (numel() <= 1) return Validated("reshape", std::move(reshaped));

  // The view is a few evenly spaced runs, and no new dim may span two of them.
  Loop runs;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    runs.Append({sizes_[dim], {strides_[dim]}});
  }
  const Axis* run = runs.begin();
  int64_t taken = 1;
  for (int dim = reshaped.rank() - 1; dim >= 0; --dim) {
    if (taken == run->size && fitted[dim] != 1) {
      ++run;
      taken = 1;
    }
    if (__builtin_mul_overflow(run->stride[0], taken,
                               &reshaped.strides_[dim])) {
      reshaped.strides_[dim] = 0;  // Of a dim of size 1, past the run's end.
    }
    taken *= fitted[dim];
    if (run->size % taken != 0) {
      return Named("reshape", Refuse(*this, absl::StrCat("cannot reshape to ",
                                                         DimsToString(sizes),
                                                         " without a copy")));
    }
  }
  return Validated("reshape", std::move(reshaped));
}

absl::StatusOr<MutableView> MutableView::Mutable(absl::StatusOr<View> view) {
  if (!view.ok()) return std::move(view).status();
  return MutableView(*std::move(view));
}

}  // namespace gemops
