// Strided views of memory that someone else owns.

#ifndef GEMOPS_OPS_VIEW_H_
#define GEMOPS_OPS_VIEW_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/device.h"
#include "gemops/device/dtype.h"

namespace gemops {

// Sizes, strides or dims: owned, and as an argument such as `{2, 3}`.
using Dims = absl::InlinedVector<int64_t, 6>;
using DimSpan = absl::Span<const int64_t>;

class Tensor;

namespace internal {

// Programs that this warns about must still build, even with -Werror.
#pragma GCC diagnostic warning "-Wattribute-warning"
[[gnu::warning(
    "this view outlives the temporary Tensor whose memory it shows; keep the "
    "Tensor in a variable")]] void WarnOfDanglingView();

// A temporary outlives a view of it in a braced list, such as Cat's inputs. An
// optimizing compiler can tell that such a view has a neighbour.
template <class ViewType>
[[gnu::always_inline]] inline void WarnUnlessListed(const ViewType* view) {
  if (__builtin_object_size(view - 1, 2) == 0 &&
      __builtin_object_size(view + 1, 2) == 0) {
    WarnOfDanglingView();
  }
}

}  // namespace internal

// A read-only tensor: element (i, j, ...) is `data[i * strides[0] + j *
// strides[1] + ...]`. Strides count elements, and may be negative. With no
// sizes it is 0-dim and has one element.
//
// Constructors refuse nothing; whatever uses a view calls Validate() first.
class View {
 public:
  // A row-major view.
  View(const void* data, DType dtype, DimSpan sizes,
       Device device = Device::Cpu());
  View(const void* data, DType dtype, DimSpan sizes, DimSpan strides,
       Device device = Device::Cpu());

  // The same, with the dtype taken from the pointer.
  template <class T>
  View(const T* data, DimSpan sizes, Device device = Device::Cpu())
      : View(data, DTypeOf<T>(), sizes, device) {}
  template <class T>
  View(const T* data, DimSpan sizes, DimSpan strides,
       Device device = Device::Cpu())
      : View(data, DTypeOf<T>(), sizes, strides, device) {}

  // Declared so that a move is a copy, and leaves its source whole.
  View(const View&) = default;
  View& operator=(const View&) = default;

  // These only make the compiler warn of `View v = *Div(...)`.
  template <std::same_as<Tensor> T>
  [[gnu::always_inline]] View(const T&& temporary)  // NOLINT: implicit.
      : View(static_cast<const View&>(temporary)) {
    internal::WarnUnlessListed(this);
  }
  template <std::same_as<Tensor> T>
  [[gnu::always_inline]] View& operator=(const T&& temporary) {
    internal::WarnOfDanglingView();
    *this = static_cast<const View&>(temporary);
    return *this;
  }

  const void* data() const { return data_; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  int rank() const { return static_cast<int>(size_count_); }
  DimSpan sizes() const { return {dims(), size_count_}; }
  DimSpan strides() const { return {dims() + size_count_, stride_count_}; }

  // These four are for a valid view, and take constant time.

  // The number of elements.
  int64_t numel() const { return numel_; }
  // The element with the lowest address: data(), unless a stride is negative.
  const void* lowest() const {
    return static_cast<const char*>(data_) - bytes_before_;
  }
  // The bytes from there to the end of the highest; 0 if it is empty.
  int64_t byte_span() const { return byte_span_; }
  // Whether the elements are in order and without gaps, or there are none:
  // PyTorch's is_contiguous().
  bool is_row_major() const { return is_row_major_; }

  // The data as T, or null if the dtype is another.
  template <class T>
  const T* data() const {
    return dtype_ == DTypeOf<T>() ? static_cast<const T*>(data_) : nullptr;
  }

  // Refuses a rank above 64, negative sizes, counts or addresses past int64
  // or below 0, and, unless the view is empty, null or misaligned data.
  absl::Status Validate() const {
    return flaw_ == Flaw::kNone ? absl::OkStatus() : ExplainFlaw();
  }

  // Other views of the same memory, as in PyTorch. A negative dim counts from
  // the end; one out of range is kOutOfRange.

  // Python's `[start:stop:step]` along `dim`; `step` is positive.
  absl::StatusOr<View> Slice(int64_t dim, int64_t start, int64_t stop,
                             int64_t step = 1) const;
  absl::StatusOr<View> Transpose(int64_t dim0, int64_t dim1) const;
  absl::StatusOr<View> Permute(DimSpan dims) const;
  // Python's `[::-1]` along `dim`.
  absl::StatusOr<View> Flip(int64_t dim) const;
  // Repeats dims of size 1, and adds leading ones; a size of -1 is kept.
  absl::StatusOr<View> Expand(DimSpan sizes) const;
  // One size may be -1. Never copies: refuses sizes that strides cannot give.
  absl::StatusOr<View> Reshape(DimSpan sizes) const;

  // The dtype, the sizes and the values, with long dims elided. For a view on
  // an accelerator, its device in place of the values.
  std::string ToString() const;

  template <class Sink>
  friend void AbslStringify(Sink& sink, const View& view) {
    sink.Append(view.ToString());
  }

 private:
  enum class Flaw : uint8_t {
    kNone,
    kDType,
    kRank,
    kLengths,
    kNegative,
    kOverflow,
    kAddress,
  };

  static constexpr size_t kInlineDims = 12;

  const int64_t* dims() const {
    if (heap_dims_ != nullptr) [[unlikely]] {
      return heap_dims_.get();
    }
    return inline_dims_;
  }

  // The constructor's work for a view of any layout, flawed or not.
  void Survey(DimSpan sizes, DimSpan strides);
  [[gnu::cold]] absl::Status ExplainFlaw() const;

  const void* data_;
  Device device_;
  DType dtype_;

  // An op asks about each view many times, so the constructor settles these.
  Flaw flaw_ = Flaw::kNone;
  bool is_row_major_ = false;
  int64_t numel_ = 0;
  int64_t bytes_before_ = 0;
  int64_t byte_span_ = 0;

  // The sizes, then the strides. They never change, so copies share the heap's.
  size_t size_count_;
  size_t stride_count_;
  std::shared_ptr<int64_t[]> heap_dims_;
  // Not cleared, which would take as long as the rest of the constructor.
  int64_t inline_dims_[kInlineDims];
};

std::ostream& operator<<(std::ostream& stream, const View& view);

// A view that ops may write through. As with a span, a const MutableView still
// gives mutable elements.
class MutableView : public View {
 public:
  MutableView(void* data, DType dtype, DimSpan sizes,
              Device device = Device::Cpu())
      : View(data, dtype, sizes, device) {}
  MutableView(void* data, DType dtype, DimSpan sizes, DimSpan strides,
              Device device = Device::Cpu())
      : View(data, dtype, sizes, strides, device) {}
  template <class T>
  MutableView(T* data, DimSpan sizes, Device device = Device::Cpu())
      : MutableView(data, DTypeOf<T>(), sizes, device) {}
  template <class T>
  MutableView(T* data, DimSpan sizes, DimSpan strides,
              Device device = Device::Cpu())
      : MutableView(data, DTypeOf<T>(), sizes, strides, device) {}

  // These only make the compiler warn of `MutableView v = *Div(...)`.
  template <std::same_as<Tensor> T>
  [[gnu::always_inline]] MutableView(const T&& temporary)  // NOLINT: implicit.
      : MutableView(static_cast<const MutableView&>(temporary)) {
    internal::WarnUnlessListed(this);
  }
  template <std::same_as<Tensor> T>
  [[gnu::always_inline]] MutableView& operator=(const T&& temporary) {
    internal::WarnOfDanglingView();
    *this = static_cast<const MutableView&>(temporary);
    return *this;
  }

  void* data() const { return const_cast<void*>(View::data()); }
  template <class T>
  T* data() const {
    return const_cast<T*>(View::data<T>());
  }

  absl::StatusOr<MutableView> Slice(int64_t dim, int64_t start, int64_t stop,
                                    int64_t step = 1) const {
    return Mutable(View::Slice(dim, start, stop, step));
  }
  absl::StatusOr<MutableView> Transpose(int64_t dim0, int64_t dim1) const {
    return Mutable(View::Transpose(dim0, dim1));
  }
  absl::StatusOr<MutableView> Permute(DimSpan dims) const {
    return Mutable(View::Permute(dims));
  }
  absl::StatusOr<MutableView> Flip(int64_t dim) const {
    return Mutable(View::Flip(dim));
  }
  absl::StatusOr<MutableView> Reshape(DimSpan sizes) const {
    return Mutable(View::Reshape(sizes));
  }

 private:
  explicit MutableView(const View& view) : View(view) {}

  static absl::StatusOr<MutableView> Mutable(absl::StatusOr<View> view);
};

}  // namespace gemops

#endif  // GEMOPS_OPS_VIEW_H_
