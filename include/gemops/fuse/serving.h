// The fused steps of serving a language model. Each is one pass over memory.

#ifndef GEMOPS_FUSE_SERVING_H_
#define GEMOPS_FUSE_SERVING_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/dtype.h"
#include "gemops/device/stream.h"
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops::fuse {

// The `Into` forms take their outputs as Fused::Into does.

struct NormedSum {
  Tensor normed;
  Tensor sum;
};

// `x + residual`, and the RMS norm of that rounded sum over its last dim.
absl::StatusOr<NormedSum> AddRmsNorm(const Stream& stream, const View& x,
                                     const View& residual, const View& weight,
                                     double epsilon);
absl::Status AddRmsNormInto(const Stream& stream, const View& x,
                            const View& residual, const View& weight,
                            double epsilon, const Output& normed,
                            const Output& sum);

// `Silu(gate) * up`.
absl::StatusOr<Tensor> SiluMul(const Stream& stream, const View& gate,
                               const View& up);
absl::Status SiluMulInto(const Stream& stream, const View& gate, const View& up,
                         const Output& out);

// Which elements of a last dim of 2n make the i-th pair.
enum class Pairing : uint8_t {
  kHalves,      // i and n + i, as in Llama and GPT-NeoX.
  kNeighbours,  // 2i and 2i + 1, as in GPT-J.
};

// Turns each pair (a, b) of `x` into (a cos - b sin, b cos + a sin), computed
// in float32 or wider and rounded once. `cos` and `sin` have a last dim of n,
// and broadcast over the others.
absl::StatusOr<Tensor> Rotary(const Stream& stream, const View& x,
                              const View& cos, const View& sin,
                              Pairing pairing = Pairing::kHalves);
absl::Status RotaryInto(const Stream& stream, const View& x, const View& cos,
                        const View& sin, Pairing pairing, const Output& out);

// `x * scale` in float32 or wider, clamped to the finite values of `dtype`,
// which is an 8-bit float, and rounded to it. `scale` broadcasts.
absl::StatusOr<Tensor> ScaleToFloat8(const Stream& stream, const View& x,
                                     const Operand& scale, DType dtype);
absl::Status ScaleToFloat8Into(const Stream& stream, const View& x,
                               const Operand& scale, DType dtype,
                               const Output& out);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SERVING_H_
