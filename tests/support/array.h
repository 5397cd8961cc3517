// Test data on the host, in any layout.

#ifndef GEMOPS_TESTS_SUPPORT_ARRAY_H_
#define GEMOPS_TESTS_SUPPORT_ARRAY_H_

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"
#include "tests/reference/indexing.h"
#include "tests/reference/number.h"

namespace gemops::test {

using enum DType;
using reference::CountOf;
using reference::Format;
using reference::Number;

inline constexpr std::array kAllDTypes = {
    kBool,  kUInt8,   kInt8,     kInt16,   kInt32,
    kInt64, kFloat16, kBFloat16, kFloat32, kFloat64};
inline constexpr std::array kInts = {kUInt8, kInt8, kInt16, kInt32, kInt64};
inline constexpr std::array kHalves = {kFloat16, kBFloat16};
inline constexpr std::array kFloats = {kFloat16, kBFloat16, kFloat32, kFloat64};

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

constexpr int64_t Pow2(int exponent) { return int64_t{1} << exponent; }

// The least and the greatest value of a dtype; infinities for floats.
Number Lowest(DType dtype);
Number Highest(DType dtype);

// Where elements lie, counted from an aligned address.
struct Layout {
  Dims sizes;
  Dims strides;
  int64_t offset = 0;
};

// A way to lay out any sizes.
struct Arrangement {
  enum Order { kLastFastest, kFirstFastest, kSecondFastest };

  Order order = kLastFastest;
  int64_t step = 1;     // The least stride.
  int64_t padding = 0;  // Added to every other stride, so that no dims merge.
  int64_t offset = 0;
  bool flipped = false;  // Whether every dim runs backward.
};

inline constexpr Arrangement kRowMajor = {};
inline constexpr Arrangement kTransposed = {.order =
                                                Arrangement::kFirstFastest};
inline constexpr Arrangement kChannelsLast = {.order =
                                                  Arrangement::kSecondFastest};
inline constexpr Arrangement kMisaligned = {.offset = 1};
inline constexpr Arrangement kPadded = {.padding = 1};
inline constexpr Arrangement kStepped = {.step = 2};
inline constexpr Arrangement kFlipped = {.flipped = true};
inline constexpr Arrangement kAllArrangements[] = {
    kRowMajor, kTransposed, kChannelsLast, kMisaligned,
    kPadded,   kStepped,    kFlipped};

// Makes one dim run backward over the same memory.
void Flip(Layout& layout, size_t dim);

Layout Arrange(DimSpan sizes, Arrangement arrangement = kRowMajor);

// The same, with the dims in `order`, slowest first.
Layout Arrange(DimSpan sizes, Arrangement arrangement, DimSpan order);

// A view with a buffer under it, which copies share. The buffer has margins,
// and starts out full of poison that spoils any result it is read into.
class Array {
 public:
  // The poison is NaN, true or a huge int.
  Array(DType dtype, const Layout& layout);
  Array(DType dtype, const Layout& layout, uint8_t poison);

  DType dtype() const { return view_.dtype(); }
  DimSpan sizes() const { return view_.sizes(); }
  const MutableView& view() const { return view_; }

  // The whole buffer, as uint8.
  MutableView bytes() const;

  // This array's view, moved to a copy of bytes() on any device.
  MutableView ViewOver(const MutableView& copy) const;

  // Another view of the same buffer.
  Array Alias(const Layout& layout) const { return Alias(dtype(), layout); }
  Array Alias(DType dtype, const Layout& layout) const;

  // The same view of a copy of the buffer.
  Array Clone() const;

  Number Get(DimSpan index) const;
  void Set(DimSpan index, Number value) const;

  // Sets each element to `value` of its row-major position.
  void Fill(absl::FunctionRef<Number(int64_t)> value) const;

  // Calls `visit` with each element's address, in row-major order.
  template <class Visitor>
  void ForEachElement(const Visitor& visit) const {
    const int size = SizeOf(dtype());
    auto* const data = static_cast<uint8_t*>(view_.data());
    reference::ForEachOffset(sizes(), view_.strides(), 0, [&](int64_t offset) {
      visit(data + offset * size);
    });
  }

  // The dtype and the layout.
  std::string ToString() const;

 private:
  using Buffer = std::vector<uint8_t>;

  Array(std::shared_ptr<Buffer> buffer, DType dtype, const Layout& layout);

  std::shared_ptr<Buffer> buffer_;
  Layout layout_;
  MutableView view_;
};

// An array to write a result into, with a poison that is no likely result.
Array Blank(DType dtype, const Layout& layout);

// Literals, with the values in row-major order.
Array Values(DType dtype, DimSpan sizes, absl::Span<const Number> values);
Array Vector(DType dtype, absl::Span<const Number> values);
Array ZeroDim(DType dtype, Number value);
Array Full(DType dtype, DimSpan sizes, Number value);
Array Tiled(DType dtype, DimSpan sizes, absl::Span<const Number> pattern);
inline Array Ones(DimSpan sizes) { return Full(kFloat32, sizes, 1); }

// 0, 1, 2, ... in row-major order.
Array Iota(DType dtype, const Layout& layout);

// All 65536 values of a 16-bit dtype, as a vector.
Array EveryBitPattern(DType dtype);

// Bools stored as the bytes 0, 1, 2, ... 255, 0, 1, ...
Array UntidyBools(DimSpan sizes);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SUPPORT_ARRAY_H_
