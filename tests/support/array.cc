#include "tests/support/array.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <limits>
#include <memory>
#include <numeric>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "tests/reference/indexing.h"
#include "tests/reference/number.h"

namespace gemops::test {
namespace {

// Wider than any vector, and a multiple of any alignment.
constexpr int64_t kMarginBytes = 256;

int64_t BufferBytes(DType dtype, const Layout& layout) {
  int64_t end = layout.offset;
  if (CountOf(layout.sizes) > 0) {
    ++end;
    for (size_t dim = 0; dim < layout.sizes.size(); ++dim) {
      end +=
          std::max<int64_t>((layout.sizes[dim] - 1) * layout.strides[dim], 0);
    }
  }
  return end * SizeOf(dtype) + 2 * kMarginBytes;
}

MutableView ViewIn(void* buffer, DType dtype, const Layout& layout,
                   Device device) {
  void* const data = static_cast<uint8_t*>(buffer) + kMarginBytes +
                     layout.offset * SizeOf(dtype);
  return MutableView(data, dtype, layout.sizes, layout.strides, device);
}

bool IsSignedInt(DType dtype) {
  return !IsFloating(dtype) && dtype != kBool && dtype != kUInt8;
}

}  // namespace

Number Highest(DType dtype) {
  if (IsFloating(dtype)) return kInf;
  if (!IsSignedInt(dtype)) return reference::Convert(-1, dtype);
  return std::numeric_limits<int64_t>::max() >> (64 - 8 * SizeOf(dtype));
}

Number Lowest(DType dtype) {
  if (IsFloating(dtype)) return -kInf;
  return IsSignedInt(dtype) ? -Highest(dtype).as<int64_t>() - 1 : 0;
}

void Flip(Layout& layout, size_t dim) {
  layout.offset +=
      std::max<int64_t>(layout.sizes[dim] - 1, 0) * layout.strides[dim];
  layout.strides[dim] = -layout.strides[dim];
}

Layout Arrange(DimSpan sizes, Arrangement arrangement) {
  Dims order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (arrangement.order == Arrangement::kFirstFastest) {
    std::ranges::reverse(order);
  } else if (arrangement.order == Arrangement::kSecondFastest &&
             order.size() > 2) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return Arrange(sizes, arrangement, order);
}

Layout Arrange(DimSpan sizes, Arrangement arrangement, DimSpan order) {
  Layout layout = {Dims(sizes.begin(), sizes.end()), Dims(sizes.size()),
                   arrangement.offset};
  int64_t stride = arrangement.step;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    layout.strides[*dim] = stride;
    stride = stride * std::max<int64_t>(sizes[*dim], 1) + arrangement.padding;
  }
  for (size_t dim = 0; arrangement.flipped && dim < sizes.size(); ++dim) {
    Flip(layout, dim);
  }
  return layout;
}

Array::Array(DType dtype, const Layout& layout)
    : Array(dtype, layout, IsSignedInt(dtype) ? 0x7F : 0xFF) {}

Array::Array(DType dtype, const Layout& layout, uint8_t poison)
    : Array(std::make_shared<Buffer>(BufferBytes(dtype, layout), poison), dtype,
            layout) {}

Array::Array(std::shared_ptr<Buffer> buffer, DType dtype, const Layout& layout)
    : buffer_(std::move(buffer)),
      layout_(layout),
      view_(ViewIn(buffer_->data(), dtype, layout, Device::Cpu())) {
  CHECK_LE(BufferBytes(dtype, layout), std::ssize(*buffer_));
}

MutableView Array::bytes() const {
  return MutableView(buffer_->data(), {std::ssize(*buffer_)});
}

MutableView Array::ViewOver(const MutableView& copy) const {
  return ViewIn(copy.data(), dtype(), layout_, copy.device());
}

Array Array::Alias(DType dtype, const Layout& layout) const {
  return Array(buffer_, dtype, layout);
}

Array Array::Clone() const {
  return Array(std::make_shared<Buffer>(*buffer_), dtype(), layout_);
}

Number Array::Get(DimSpan index) const {
  return reference::Load(dtype(), view_.data(),
                         reference::OffsetOf(index, layout_.strides));
}

void Array::Set(DimSpan index, Number value) const {
  reference::Store(value, dtype(), view_.data(),
                   reference::OffsetOf(index, layout_.strides));
}

void Array::Fill(absl::FunctionRef<Number(int64_t)> value) const {
  int64_t position = 0;
  ForEachElement([&](uint8_t* element) {
    reference::Store(value(position++), dtype(), element);
  });
}

std::string Array::ToString() const {
  return absl::StrCat(dtype(), Format(sizes()), " strides ",
                      Format(layout_.strides), " offset ", layout_.offset);
}

Array Blank(DType dtype, const Layout& layout) {
  return Array(dtype, layout, 0xA5);
}

Array Values(DType dtype, DimSpan sizes, absl::Span<const Number> values) {
  CHECK_EQ(CountOf(sizes), std::ssize(values));
  return Tiled(dtype, sizes, values);
}

Array Vector(DType dtype, absl::Span<const Number> values) {
  return Values(dtype, {std::ssize(values)}, values);
}

Array ZeroDim(DType dtype, Number value) { return Full(dtype, {}, value); }

Array Full(DType dtype, DimSpan sizes, Number value) {
  return Tiled(dtype, sizes, {value});
}

Array Tiled(DType dtype, DimSpan sizes, absl::Span<const Number> pattern) {
  Array array(dtype, Arrange(sizes));
  auto* const data = static_cast<uint8_t*>(array.view().data());
  const int64_t period = std::min<int64_t>(std::ssize(pattern), CountOf(sizes));
  for (int64_t i = 0; i < period; ++i) {
    reference::Store(pattern[i], dtype, data, i);
  }
  const int64_t bytes = CountOf(sizes) * SizeOf(dtype);
  for (int64_t done = period * SizeOf(dtype); done < bytes; done *= 2) {
    std::memcpy(data + done, data, std::min(done, bytes - done));
  }
  return array;
}

Array Iota(DType dtype, const Layout& layout) {
  Array array(dtype, layout);
  array.Fill([](int64_t position) { return position; });
  return array;
}

Array EveryBitPattern(DType dtype) {
  const Layout layout = Arrange({Pow2(16)});
  return Iota(kInt16, layout).Alias(dtype, layout);
}

Array UntidyBools(DimSpan sizes) {
  return Iota(kUInt8, Arrange(sizes)).Alias(kBool, Arrange(sizes));
}

}  // namespace gemops::test
