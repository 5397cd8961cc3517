// Seeded shapes, layouts and values.

#ifndef GEMOPS_TESTS_SUPPORT_GENERATE_H_
#define GEMOPS_TESTS_SUPPORT_GENERATE_H_

#include <cstdint>
#include <iterator>
#include <vector>

#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"
#include "tests/support/array.h"

namespace gemops::test {

enum class Mix {
  kSmall,     // Whole numbers up to 3: many zeros and ties, and exact sums.
  kOrdinary,  // Ints of every magnitude; floats that add without overflow.
  kWild,      // Those two, with special values and arbitrary bits.
};

// Gives the same sequence with every standard library.
class Generator {
 public:
  explicit Generator(uint64_t seed) : state_(seed) {}

  uint64_t Bits();
  int64_t Between(int64_t least, int64_t greatest);
  bool OneIn(int64_t chances) { return Between(1, chances) == 1; }

  template <class Container>
  auto Pick(const Container& choices) {
    return choices[Between(0, std::ssize(choices) - 1)];
  }

  // Sizes with at most `max_count` elements, now and then none.
  Dims Sizes(int rank, int64_t max_count);

  // Any of permuted, sliced, padded and offset.
  Layout OutputLayout(DimSpan sizes);
  // The same, and also expanded.
  Layout InputLayout(DimSpan sizes);

  Number Value(DType dtype, Mix mix);
  Array Data(DType dtype, const Layout& layout, Mix mix);

 private:
  uint64_t state_;
};

// Zeros, limits, denormals, infinities and NaN, as far as `dtype` has them.
const std::vector<Number>& SpecialValues(DType dtype);

// Every length up to a few vectors, and those around likely block sizes.
std::vector<int64_t> EdgeLengths();

// float32, and three other dtypes that change with `turn`: for cases too big to
// run on all ten.
std::vector<DType> SomeDTypes(int turn);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SUPPORT_GENERATE_H_
