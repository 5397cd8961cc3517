// How a group walks its elements. Free of Abseil, for the GPU's compilers.

#ifndef GEMOPS_FUSE_FORM_H_
#define GEMOPS_FUSE_FORM_H_

#include <cstdint>
#include <limits>

namespace gemops::fuse {

// A group's axes are inner ones and then outer ones.
enum class Form : uint8_t {
  kMap,      // It folds none.
  kRows,     // It folds the inner ones, and may go on with the totals.
  kColumns,  // It folds the outer ones, and only stores the totals.
};

enum class Merge : uint8_t { kSum, kMax, kMin };

// What a fold starts from.
constexpr float NeutralOf(Merge merge) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (merge == Merge::kSum) return 0;
  return merge == Merge::kMax ? -kInfinity : kInfinity;
}

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_FORM_H_
