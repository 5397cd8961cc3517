#include "gemops/ops/view.h"

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/loop.h"
#include "gemops/ops/named.h"

namespace gemops {
namespace {

[[gnu::cold]] absl::Status Refuse(const View& view, std::string_view reason,
                                  Cause cause = Cause::kOther) {
  return Refusal(
      cause,
      absl::StrCat("sizes ", DimsToString(view.sizes()), " with strides ",
                   DimsToString(view.strides()), " ", reason));
}

absl::StatusOr<View> Validated(std::string_view name, const View& view) {
  GEMOPS_RETURN_IF_ERROR(Named(name, view.Validate()));
  return view;
}

[[gnu::cold]] std::shared_ptr<int64_t[]> Joined(DimSpan first, DimSpan second) {
  auto joined = std::make_shared<int64_t[]>(first.size() + second.size());
  std::ranges::copy(second, std::ranges::copy(first, joined.get()).out);
  return joined;
}

Dims CopyOf(DimSpan dims) { return {dims.begin(), dims.end()}; }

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

void internal::WarnOfDanglingView() {}

View::View(const void* data, DType dtype, DimSpan sizes, Device device)
    : View(data, dtype, sizes, RowMajorStrides(sizes), device) {}

View::View(const void* data, DType dtype, DimSpan sizes, DimSpan strides,
           Device device)
    : data_(data),
      device_(device),
      dtype_(dtype),
      size_count_(sizes.size()),
      stride_count_(strides.size()) {
  // Most views are row-major, and far from every limit.
  const size_t rank = sizes.size();
  if (rank != strides.size() || 2 * rank > kInlineDims ||
      !internal::IsKnown(dtype)) [[unlikely]] {
    Survey(sizes, strides);
    return;
  }
  constexpr int kSafeBits = 56;
  int64_t count = 1;
  for (size_t dim = rank; dim-- > 0;) {
    const int64_t size = inline_dims_[dim] = sizes[dim];
    const int64_t stride = inline_dims_[rank + dim] = strides[dim];
    if (size == 1) continue;
    if (size < 1 || stride != count ||
        __builtin_mul_overflow(count, size, &count)) {
      Survey(sizes, strides);
      return;
    }
  }
  const int64_t element = SizeOf(dtype);
  const auto address = reinterpret_cast<intptr_t>(data);
  if (address == 0 || (count | address) >> kSafeBits != 0 ||
      (address & (element - 1)) != 0) [[unlikely]] {
    Survey(sizes, strides);
    return;
  }
  is_row_major_ = true;
  numel_ = count;
  byte_span_ = count * element;
}

[[gnu::noinline]] void View::Survey(DimSpan sizes, DimSpan strides) {
  const size_t rank = sizes.size();
  int64_t* dims = inline_dims_;
  if (rank != strides.size() || 2 * rank > kInlineDims) [[unlikely]] {
    heap_dims_ = Joined(sizes, strides);
    dims = heap_dims_.get();
    if (rank > kMaxRank || rank != strides.size()) {
      flaw_ = rank > kMaxRank ? Flaw::kRank : Flaw::kLengths;
      return;
    }
  }

  int64_t count = 1;  // As if no size were 0, so that any part of it fits too.
  int64_t span = 1;
  int64_t before = 0;
  int64_t signs = 0;
  bool empty = false;
  bool in_order = true;
  bool overflow = false;
  for (size_t dim = rank; dim-- > 0;) {
    const int64_t size = dims[dim] = sizes[dim];
    const int64_t stride = dims[rank + dim] = strides[dim];
    if (size <= 1) {
      signs |= size;
      empty |= size == 0;
      continue;
    }
    in_order &= stride == count;
    int64_t reach = 0;
    // After an overflow `span` has wrapped, and no longer bounds `before`.
    if (overflow || __builtin_mul_overflow(count, size, &count) ||
        __builtin_mul_overflow(size - 1, Magnitude(stride), &reach) ||
        __builtin_add_overflow(span, reach, &span)) [[unlikely]] {
      overflow = true;
    } else if (stride < 0) [[unlikely]] {
      before += reach;
    }
  }

  const int64_t element = SizeOf(dtype_);
  const auto address = reinterpret_cast<intptr_t>(data_);
  int64_t end = 0;
  if (!internal::IsKnown(dtype_)) [[unlikely]] {
    flaw_ = Flaw::kDType;
  } else if (overflow || __builtin_mul_overflow(span, element, &span) ||
             __builtin_add_overflow(address, span - before * element, &end)) {
    [[unlikely]] { flaw_ = Flaw::kOverflow; }
  } else if (signs < 0) [[unlikely]] {
    flaw_ = Flaw::kNegative;
  } else if (empty) [[unlikely]] {
    is_row_major_ = true;
  } else if ((before == 0 ? address == 0 : address <= before * element) ||
             (address & (element - 1)) != 0) [[unlikely]] {
    flaw_ = Flaw::kAddress;
  } else {
    is_row_major_ = in_order;
    numel_ = count;
    bytes_before_ = before * element;
    byte_span_ = span;
  }
}

absl::Status View::ExplainFlaw() const {
  switch (flaw_) {
    case Flaw::kDType:
      return absl::InvalidArgumentError(
          absl::StrCat("dtype ", static_cast<int>(dtype_), " is unknown"));
    case Flaw::kRank:
      return absl::InvalidArgumentError(
          absl::StrCat("rank ", rank(), " is past the limit of ", kMaxRank));
    case Flaw::kLengths:
      return Refuse(*this, "differ in length");
    case Flaw::kAddress:
      if (data_ == nullptr) return Refuse(*this, "have null data");
      if (reinterpret_cast<uintptr_t>(data_) % SizeOf(dtype_) == 0) {
        return Refuse(*this, "reach back past address 0");
      }
      return absl::InvalidArgumentError(absl::StrCat(
          "data at 0x", absl::Hex(data_), " is misaligned for ", dtype_));
    default:
      break;
  }
  if (std::ranges::any_of(sizes(), [](int64_t size) { return size < 0; })) {
    return Refuse(*this, "have a negative size");
  }
  return Refuse(*this, "overflow int64", Cause::kTooLarge);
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
  const int64_t size = this->sizes()[axis];
  const auto clamp = [size](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  start = clamp(start);
  stop = clamp(stop);

  Dims sizes = CopyOf(this->sizes());
  Dims strides = CopyOf(this->strides());
  sizes[axis] = start < stop ? (stop - start - 1) / step + 1 : 0;
  // Only a step past the end can overflow, and that one is never taken.
  if (__builtin_mul_overflow(this->strides()[axis], step, &strides[axis])) {
    strides[axis] = this->strides()[axis];
  }
  const auto* data = static_cast<const std::byte*>(data_);
  if (numel_ != 0 && start < stop) data += start * ByteStride(*this, axis);
  return View(data, dtype_, sizes, strides, device_);
}

absl::StatusOr<View> View::Transpose(int64_t dim0, int64_t dim1) const {
  GEMOPS_RETURN_IF_ERROR(Named("transpose", Validate()));
  GEMOPS_DECLARE_OR_RETURN(first, Named("transpose", WrapDim(dim0, rank())));
  GEMOPS_DECLARE_OR_RETURN(second, Named("transpose", WrapDim(dim1, rank())));
  Dims sizes = CopyOf(this->sizes());
  Dims strides = CopyOf(this->strides());
  if (first != second) {
    std::swap(sizes[first], sizes[second]);
    std::swap(strides[first], strides[second]);
  }
  return View(data_, dtype_, sizes, strides, device_);
}

absl::StatusOr<View> View::Permute(DimSpan dims) const {
  GEMOPS_RETURN_IF_ERROR(Named("permute", Validate()));
  const auto refuse = [&] {
    return absl::InvalidArgumentError(
        absl::StrCat("permute: dims ", DimsToString(dims), " do not permute ",
                     rank(), " dims"));
  };
  if (dims.size() != size_count_) return refuse();
  Dims sizes;
  Dims strides;
  std::bitset<kMaxRank> seen;
  for (int i = 0; i < rank(); ++i) {
    GEMOPS_DECLARE_OR_RETURN(dim, Named("permute", WrapDim(dims[i], rank())));
    if (seen[dim]) return refuse();
    seen[dim] = true;
    sizes.push_back(this->sizes()[dim]);
    strides.push_back(this->strides()[dim]);
  }
  return View(data_, dtype_, sizes, strides, device_);
}

absl::StatusOr<View> View::Flip(int64_t dim) const {
  GEMOPS_RETURN_IF_ERROR(Named("flip", Validate()));
  GEMOPS_DECLARE_OR_RETURN(axis, Named("flip", WrapDim(dim, rank())));
  if (numel_ <= 1 || sizes()[axis] == 1) return *this;
  Dims strides = CopyOf(this->strides());
  strides[axis] = -strides[axis];
  return View(static_cast<const std::byte*>(data_) +
                  (sizes()[axis] - 1) * ByteStride(*this, axis),
              dtype_, sizes(), strides, device_);
}

absl::StatusOr<View> View::Expand(DimSpan sizes) const {
  GEMOPS_RETURN_IF_ERROR(Named("expand", Validate()));
  const auto refuse = [&] {
    return Named("expand",
                 Refuse(*this, "cannot expand to " + DimsToString(sizes)));
  };
  if (sizes.size() < size_count_) return refuse();
  Dims expanded = CopyOf(sizes);
  Dims strides(sizes.size(), 0);
  for (size_t dim = 0; dim < size_count_; ++dim) {
    const size_t to = dim + sizes.size() - size_count_;
    if (sizes[to] == -1 || sizes[to] == this->sizes()[dim]) {
      expanded[to] = this->sizes()[dim];
      strides[to] = this->strides()[dim];
    } else if (this->sizes()[dim] != 1) {
      return refuse();
    }
  }
  return Validated("expand", View(data_, dtype_, expanded, strides, device_));
}

absl::StatusOr<View> View::Reshape(DimSpan sizes) const {
  GEMOPS_RETURN_IF_ERROR(Named("reshape", Validate()));
  Dims fitted = CopyOf(sizes);
  if (!FitSizes(fitted, numel())) {
    return Named("reshape",
                 Refuse(*this, "cannot reshape to " + DimsToString(sizes)));
  }
  if (numel() <= 1) {
    return Validated("reshape", View(data_, dtype_, fitted, device_));
  }

  // The view is a few evenly spaced runs, and no new dim may span two of them.
  LoopOf<1> runs;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    runs.Append({this->sizes()[dim], {this->strides()[dim]}});
  }
  const AxisOf<1>* run = runs.begin();
  int64_t taken = 1;
  Dims strides(fitted.size());
  for (size_t dim = fitted.size(); dim-- > 0;) {
    if (taken == run->size && fitted[dim] != 1) {
      ++run;
      taken = 1;
    }
    if (__builtin_mul_overflow(run->stride[0], taken, &strides[dim])) {
      strides[dim] = 0;  // Of a dim of size 1, past the run's end.
    }
    taken *= fitted[dim];
    if (run->size % taken != 0) {
      return Named("reshape", Refuse(*this, absl::StrCat("cannot reshape to ",
                                                         DimsToString(sizes),
                                                         " without a copy")));
    }
  }
  return Validated("reshape", View(data_, dtype_, fitted, strides, device_));
}

absl::StatusOr<MutableView> MutableView::Mutable(absl::StatusOr<View> view) {
  if (!view.ok()) return std::move(view).status();
  return MutableView(*view);
}

}  // namespace gemops
