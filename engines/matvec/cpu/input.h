// A product's input as the loops read it.

#ifndef GEMOPS_ENGINES_MATVEC_CPU_INPUT_H_
#define GEMOPS_ENGINES_MATVEC_CPU_INPUT_H_

#include <cmath>
#include <cstdint>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/matvec/cpu/kernels.h"
#include "gemops/ops/cpu/dot.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/matvec.h"

namespace gemops::matvec {

// Copies of the input's rows, for each arithmetic that a product may use. They
// are aligned, and padded with zeros to a multiple of kInputStep.
class Input {
 public:
  explicit Input(const Stream& stream) : scratch_(stream) {}

  // Call once, before anything else.
  absl::Status Prepare(const Work& work);

  // kFloat32 can always be used too.
  Arithmetic fastest() const {
    return pairs_.data != nullptr ? Arithmetic::kBFloat16Pairs
                                  : Arithmetic::kFloat32;
  }

  // The rows from one of their inputs on.
  cpu::FloatRows From(int64_t input, Arithmetic arithmetic) const {
    return arithmetic == Arithmetic::kFloat32 ? floats_.From(0, input)
                                              : pairs_.From(0, input / 2);
  }

  // Whether a sum that kBFloat16Pairs gave for this row is as good as any.
  bool Trusts(int row, float sum) const {
    return std::abs(sum) >= least_trusted_[row];
  }

 private:
  Scratch scratch_;
  cpu::FloatRows floats_ = {};
  cpu::FloatRows pairs_ = {};
  float least_trusted_[kMostRows] = {};
};

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CPU_INPUT_H_
