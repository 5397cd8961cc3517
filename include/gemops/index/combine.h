// What happens where several writes meet in one element.

#ifndef GEMOPS_INDEX_COMBINE_H_
#define GEMOPS_INDEX_COMBINE_H_

#include <cstdint>

namespace gemops {

// An int wraps, and its mean rounds down. NaN wins a maximum or a minimum.
// Bools have no mean; their sum is an "or", and their product an "and".
enum class Combine : uint8_t { kReplace, kSum, kProduct, kMean, kMax, kMin };

// What must come out the same on every run. On a GPU that takes a sort.
enum class Ordering : uint8_t {
  // Nothing. A GPU then combines floats by atomics, as PyTorch's does: a half
  // is rounded at each step, and a sum of float32 flushes denormals to zero.
  kNone,
  // Whatever is computed. Halves build up in float32, and round once. Of
  // several replacements, any one wins whole.
  kArithmetic,
  // That, and the last replacement in the indices' row-major order wins.
  kAll,
};

}  // namespace gemops

#endif  // GEMOPS_INDEX_COMBINE_H_
