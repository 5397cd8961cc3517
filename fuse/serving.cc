#include "gemops/fuse/serving.h"

#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/fused.h"
#include "gemops/fuse/graph/decompose.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/named.h"

namespace gemops::fuse {
namespace {

Expr Turned(const Expr& a, const Expr& b, const Expr& cos, const Expr& sin) {
  return {Widen(a) * cos - Widen(b) * sin, Widen(b) * cos + Widen(a) * sin};
}

Expr TurnHalves(const Expr& x, const Expr& cos, const Expr& sin) {
  const Expr halves = Chunk(x, 2, -1);
  return Cast(Cat(Turned(halves[0], halves[1], cos, sin), -1), x);
}

Expr TurnNeighbours(const Expr& x, const Expr& cos, const Expr& sin) {
  const auto paired = [](const Expr& a) { return Apply("unsqueeze", {a, -1}); };
  const Expr turned =
      Turned(paired(Slice(x, -1, 0, {}, 2)), paired(Slice(x, -1, 1, {}, 2)),
             paired(cos), paired(sin));
  return Cast(Reshape(Cat(turned, -1), Apply("sizes", {x})), x);
}

template <DType kDType, int kGreatest>
Expr Saturated(const Expr& x, const Expr& scale) {
  return Cast(Clamp(Widen(x) * scale, -kGreatest, kGreatest), kDType);
}

Expr NormOfSum(const Expr& x, const Expr& residual, const Expr& weight,
               const Expr& epsilon) {
  const Expr sum = x + residual;
  return {RmsNorm(sum, weight, epsilon), sum};
}

Expr Gated(const Expr& gate, const Expr& up) { return Silu(gate) * up; }

template <auto kBody>
const Fused& Kept() {
  // Not an ordinary static variable, whose lock a forked child could inherit.
  static constinit std::atomic<const Fused*> kept = nullptr;
  if (kept == nullptr) {
    const Fused* none = nullptr;
    const auto* made = new Fused(Fuse(kBody));
    if (!kept.compare_exchange_strong(none, made)) delete made;
  }
  return *kept;
}

}  // namespace

absl::Status AddRmsNormInto(const Stream& stream, const View& x,
                            const View& residual, const View& weight,
                            double epsilon, const Output& normed,
                            const Output& sum) {
  return Named("add_rms_norm",
               Kept<NormOfSum>().Into(stream, {x, residual, weight, epsilon},
                                      {normed, sum}));
}

absl::StatusOr<NormedSum> AddRmsNorm(const Stream& stream, const View& x,
                                     const View& residual, const View& weight,
                                     double epsilon) {
  GEMOPS_DECLARE_OR_RETURN(
      both,
      internal::IntoNewPair(stream, [&](const Output& a, const Output& b) {
        return AddRmsNormInto(stream, x, residual, weight, epsilon, a, b);
      }));
  return NormedSum{std::move(both.first), std::move(both.second)};
}

absl::Status SiluMulInto(const Stream& stream, const View& gate, const View& up,
                         const Output& out) {
  return Named("silu_mul", Kept<Gated>().Into(stream, {gate, up}, {out}));
}

absl::StatusOr<Tensor> SiluMul(const Stream& stream, const View& gate,
                               const View& up) {
  return Allocating(SiluMulInto, stream, gate, up);
}

absl::Status RotaryInto(const Stream& stream, const View& x, const View& cos,
                        const View& sin, Pairing pairing, const Output& out) {
  const Fused& turn =
      pairing == Pairing::kHalves ? Kept<TurnHalves>() : Kept<TurnNeighbours>();
  return Named("rotary", turn.Into(stream, {x, cos, sin}, {out}));
}

absl::StatusOr<Tensor> Rotary(const Stream& stream, const View& x,
                              const View& cos, const View& sin,
                              Pairing pairing) {
  return Allocating(RotaryInto, stream, x, cos, sin, pairing);
}

absl::Status ScaleToFloat8Into(const Stream& stream, const View& x,
                               const Operand& scale, DType dtype,
                               const Output& out) {
  using enum DType;
  if (dtype != kFloat8E4M3FN && dtype != kFloat8E5M2) {
    return absl::InvalidArgumentError(
        absl::StrCat("scale_to_float8: ", dtype, " is not an 8-bit float"));
  }
  const Fused& convert = dtype == kFloat8E4M3FN
                             ? Kept<Saturated<kFloat8E4M3FN, 448>>()
                             : Kept<Saturated<kFloat8E5M2, 57344>>();
  return Named("scale_to_float8", convert.Into(stream, {x, scale}, {out}));
}

absl::StatusOr<Tensor> ScaleToFloat8(const Stream& stream, const View& x,
                                     const Operand& scale, DType dtype) {
  return Allocating(ScaleToFloat8Into, stream, x, scale, dtype);
}

}  // namespace gemops::fuse
