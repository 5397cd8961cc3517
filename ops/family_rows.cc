// Gathers the rows of a family's members; see ops/kernel.bzl.

#include <vector>

#include "gemops/ops/op.h"

namespace gemops {
namespace members {
extern const Rows GEMOPS_MEMBERS;
}  // namespace members

void GEMOPS_ENTRY(std::vector<const Op*>& table) {
  using namespace members;  // NOLINT: GEMOPS_MEMBERS lists their bare names.
  for (const Rows rows : {GEMOPS_MEMBERS}) {
    for (const Op& op : rows) {
      // A step is arithmetic that only other ops use.
      if (op.function != nullptr) table.push_back(&op);
    }
  }
}

}  // namespace gemops
