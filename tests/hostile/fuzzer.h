// Views that a careless or hostile caller might pass.

#ifndef GEMOPS_TESTS_HOSTILE_FUZZER_H_
#define GEMOPS_TESTS_HOSTILE_FUZZER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "gemops/ops/view.h"
#include "tests/support/generate.h"

namespace gemops::test {

// The rules of View::Validate(), again, in 128-bit arithmetic.
bool IsValid(const View& view);

// The address of the lowest element of a valid, non-empty view, and the bytes
// from there to its highest.
intptr_t LowestOf(const View& view);
int64_t ReachOf(const View& view);

// Everything but the elements, which may not exist.
std::string Describe(const View& view);

// Real memory for views to point into. No element of any dtype in it is zero,
// negative or infinite.
class Arena {
 public:
  Arena();

  uint8_t* data() { return bytes_.data(); }

  // Whether an op can run on this valid view: its elements are here, and few.
  bool Holds(const View& view) const;

 private:
  std::vector<uint8_t> bytes_;
};

// The sequence is always the same, unless --gtest_shuffle is given: then it
// follows the seed that GoogleTest prints, which each --gtest_repeat changes.
class Fuzzer : public Generator {
 public:
  Fuzzer();

  // Small, or else near a power of two up to the limits of int64.
  int64_t Extreme();

  // A dim of a tensor of `rank`, or now and then no such thing.
  int64_t Dim(int rank);
  Dims SomeDims(int rank);

  // Mostly small; also empty, negative, huge, and of ranks around the limit.
  Dims AnySizes();

  // `sizes`, now and then with one changed or dropped.
  Dims SizesLike(DimSpan sizes);

  // A view that is valid more often than not. If it has just one element, which
  // an op may read while planning, that is in `arena`.
  MutableView AnyView(Arena& arena, DType dtype, DimSpan sizes);
  MutableView AnyView(Arena& arena, DimSpan sizes);

 private:
  Dims AnyStrides(DimSpan sizes);
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_HOSTILE_FUZZER_H_
