// The ops that cases can name.

#ifndef GEMOPS_BENCHMARKS_OP_TABLE_H_
#define GEMOPS_BENCHMARKS_OP_TABLE_H_

#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "benchmarks/case.h"
#include "benchmarks/operands.h"
#include "gemops/gemops.h"
#include "tests/reference.h"

namespace gemops::benchmarks {

using Results = absl::InlinedVector<Tensor, 2>;
using Expectations = std::vector<reference::Expected>;

struct Op {
  enum class Takes { kOneNumber, kOneTensor, kTwoOperands, kTensors };

  std::string_view name;
  Takes takes;
  int max_dims;
  // Calls the allocating form.
  absl::StatusOr<Results> (*run)(const Stream&, const Operands&,
                                 const Arguments&);
  // What each result must be, given operands on the host that `run` accepts.
  Expectations (*expect)(const Operands&, const Arguments&);
};

// The case's op, or an error if there is none or the operands do not suit it.
absl::StatusOr<const Op*> FindOp(const Case& benchmark);

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_OP_TABLE_H_
