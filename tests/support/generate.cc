#include "tests/support/generate.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "tests/reference/number.h"
#include "tests/support/array.h"

namespace gemops::test {
namespace {

std::vector<Number> ListSpecialValues(DType dtype) {
  if (!IsFloating(dtype)) {
    const auto least = Lowest(dtype).as<int64_t>();
    const auto greatest = Highest(dtype).as<int64_t>();
    return {0, 1, -1, 2, -2, 3, -7, least, least + 1, greatest, greatest - 1};
  }
  const reference::FloatFormat format = reference::FormatOf(dtype);
  std::vector<Number> values = {kNaN};
  for (const double value :
       {0.0, format.denorm_min(), format.denorm_min() / format.epsilon(), 0.1,
        0.5, 1.0, 1 + format.epsilon(), 3.0, 1 / format.epsilon(),
        2 / format.epsilon(), format.max(), kInf}) {
    values.insert(values.end(), {value, -value});
  }
  return values;
}

void Shuffle(Dims& dims, Generator& random) {
  for (int64_t i = std::ssize(dims) - 1; i > 0; --i) {
    std::swap(dims[i], dims[random.Between(0, i)]);
  }
}

}  // namespace

// SplitMix64.
uint64_t Generator::Bits() {
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

int64_t Generator::Between(int64_t least, int64_t greatest) {
  return least + static_cast<int64_t>(Bits() % (greatest - least + 1));
}

Dims Generator::Sizes(int rank, int64_t max_count) {
  constexpr std::array kLimits = {1, 3, 5, 9, 40, 70, 300, 3000};
  Dims sizes;
  for (int d = 0; d < rank; ++d) {
    const int64_t size = OneIn(8) ? Pow2(static_cast<int>(Between(2, 8)))
                                  : Between(1, Pick(kLimits));
    sizes.push_back(std::min(size, max_count));
    max_count /= sizes.back();
  }
  if (rank > 0 && OneIn(25)) sizes[0] = 0;
  Shuffle(sizes, *this);
  return sizes;
}

Layout Generator::OutputLayout(DimSpan sizes) {
  Dims order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (OneIn(3)) Shuffle(order, *this);
  Layout layout = Arrange(sizes,
                          {.step = OneIn(5) ? Between(2, 3) : 1,
                           .padding = OneIn(4) ? Between(1, 16) : 0,
                           .offset = OneIn(3) ? Between(1, 17) : 0},
                          order);
  const bool flips = OneIn(4);
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (flips && OneIn(2)) Flip(layout, dim);
  }
  return layout;
}

Layout Generator::InputLayout(DimSpan sizes) {
  Layout layout = OutputLayout(sizes);
  for (int64_t& stride : layout.strides) {
    if (OneIn(12)) stride = 0;
  }
  return layout;
}

Number Generator::Value(DType dtype, Mix mix) {
  if (dtype == kBool) return OneIn(2);
  if (mix == Mix::kSmall) return Between(dtype == kUInt8 ? 0 : -3, 3);
  if (mix == Mix::kWild) {
    if (OneIn(4)) return Pick(SpecialValues(dtype));
    if (OneIn(3)) return Value(dtype, Mix::kSmall);
    const uint64_t bits = Bits();
    if (OneIn(2)) return reference::Load(dtype, &bits);
  }
  if (IsFloating(dtype)) return static_cast<double>(Bits()) * 0x1p-57 - 48;
  const auto bits = static_cast<int64_t>(Bits());
  return bits >> (64 - Between(2, int64_t{8} * SizeOf(dtype)));
}

Array Generator::Data(DType dtype, const Layout& layout, Mix mix) {
  Array array(dtype, layout);
  array.Fill([&](int64_t) { return Value(dtype, mix); });
  return array;
}

const std::vector<Number>& SpecialValues(DType dtype) {
  static const absl::NoDestructor kValues([] {
    std::array<std::vector<Number>, kAllDTypes.size()> values;
    for (const DType each : kAllDTypes) {
      values[static_cast<int>(each)] = ListSpecialValues(each);
    }
    return values;
  }());
  return (*kValues)[static_cast<int>(dtype)];
}

std::vector<int64_t> EdgeLengths() {
  std::vector<int64_t> lengths(70);
  std::iota(lengths.begin(), lengths.end(), 1);
  for (const int64_t block : {128, 256, 1024, 4096, 65536}) {
    lengths.insert(lengths.end(), {block - 1, block, block + 1});
  }
  return lengths;
}

std::vector<DType> SomeDTypes(int turn) {
  constexpr std::array kNarrow = {kInt8, kBool, kUInt8};
  constexpr std::array kMiddle = {kBFloat16, kFloat16, kInt16, kInt32};
  constexpr std::array kWide = {kInt64, kFloat64};
  return {kFloat32, kNarrow[turn % kNarrow.size()],
          kMiddle[turn % kMiddle.size()], kWide[turn / 2 % kWide.size()]};
}

}  // namespace gemops::test
