// Inputs that reach each way in which the row engine holds a row.

#ifndef GEMOPS_TESTS_NORMALIZE_SHAPES_H_
#define GEMOPS_TESTS_NORMALIZE_SHAPES_H_

#include <array>
#include <cstdint>
#include <utility>

#include "tests/support/array.h"
#include "tests/support/generate.h"

namespace gemops::test {

// From a thread's share to more than a cluster's, in whole vectors and not.
inline constexpr int64_t kRowLengths[] = {
    1,   2,   3,   8,    16,   24,   31,    32,    33,     96,     127,
    128, 520, 768, 1025, 4096, 4099, 20000, 50257, 131080, 270001, 270008};

// Each is a length, and the columns side by side.
inline constexpr std::pair<int64_t, int64_t> kColumnShapes[] = {
    {1, 5},    {2, 1024}, {5, 3},     {21, 260}, {21, 259}, {100, 2},
    {130, 64}, {784, 24}, {1500, 16}, {9000, 5}, {9000, 8}};

// Short rows come in more than fill a block.
inline int64_t RowsFor(int64_t length) {
  return length < 100 ? 135 : length < 5000 ? 5 : length < 100000 ? 2 : 1;
}

// float32, and another float that changes with `turn`.
inline std::array<DType, 2> TwoFloats(int turn) {
  return {kFloat32, std::array{kBFloat16, kFloat16, kFloat64}[turn % 3]};
}

// Numbers within 4 of `mean`.
inline Array Noise(DType dtype, const Layout& layout, double mean = 0) {
  Generator generator(layout.sizes.size());
  const Array array(dtype, layout);
  array.Fill([&](int64_t) {
    return mean + static_cast<double>(generator.Between(-Pow2(30), Pow2(30))) *
                      0x1p-28;
  });
  return array;
}

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_NORMALIZE_SHAPES_H_
