// For this family's rows of the op table.

#ifndef GEMOPS_INDEX_ROWS_H_
#define GEMOPS_INDEX_ROWS_H_

#include <cstddef>

#include "absl/container/inlined_vector.h"
#include "gemops/index/combine.h"
#include "gemops/ops/declare.h"  // IWYU pragma: export

namespace gemops {
namespace index {

inline constexpr OpFacts kFacts = {Family::kIndex};

inline absl::InlinedVector<View, 2> ViewsOf(const ViewList& list) {
  absl::InlinedVector<View, 2> views;
  for (size_t i = 0; i < list.size(); ++i) views.push_back(list[i]);
  return views;
}

}  // namespace index

// PyTorch has no such argument. The binding sets a flag called any_order,
// unless torch.use_deterministic_algorithms is on.
template <>
struct declare::Passing<Ordering> : PassedAs<kFlag, bool, true> {
  static Ordering Read(const Argument& a) {
    return PassedAs::Read(a) ? Ordering::kNone : Ordering::kAll;
  }
};

}  // namespace gemops

#endif  // GEMOPS_INDEX_ROWS_H_
