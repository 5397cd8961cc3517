// The operands of a case, in memory. All its tensors share one block, so that
// a single copy moves them to a device.

#ifndef GEMOPS_BENCHMARKS_OPERANDS_H_
#define GEMOPS_BENCHMARKS_OPERANDS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "benchmarks/case.h"
#include "gemops/gemops.h"

namespace gemops::benchmarks {

// Returns the case's block as uint8 on the host, with the same random values
// in every run.
absl::StatusOr<Tensor> MakeRandomBlock(const Case& benchmark);

// What an op is called with.
class Operands {
 public:
  // Views of `block`, which is MakeRandomBlock's result or a copy on `device`.
  Operands(const Case& benchmark, const void* block, Device device);

  // A copy's operands would refer to the original's views.
  Operands(Operands&&) = default;

  // The operands that are not numbers.
  const std::vector<View>& views() const { return views_; }

  const Operand& operator[](int index) const { return operands_[index]; }

 private:
  std::vector<View> views_;
  std::vector<Operand> operands_;
};

// The bytes of a view's elements; one that is broadcast counts once.
int64_t DistinctBytes(const View& view);

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_OPERANDS_H_
