// The ops of activations.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/activations.h"

#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/pointwise/functors.h"

namespace gemops {
namespace {

std::string_view WordFor(GeluForm form) {
  return form == GeluForm::kTanh ? "tanh" : "none";
}

}  // namespace

absl::Status GeluInto(const Stream& stream, const Operand& a, GeluForm form,
                      const Output& out) {
  GEMOPS_OFFER(stream, "gelu", a, WordFor(form), out);
  return pointwise::Map(
      "gelu", form == GeluForm::kTanh ? kTanhGeluFunctor : kExactGeluFunctor,
      stream, {a}, out);
}

absl::StatusOr<Tensor> Gelu(const Stream& stream, const Operand& a,
                            GeluForm form) {
  return Allocating(GeluInto, stream, a, form);
}

absl::Status GeluBackwardInto(const Stream& stream, const Operand& grad,
                              const Operand& a, GeluForm form,
                              const Output& out) {
  GEMOPS_OFFER(stream, "gelu_backward", grad, a, WordFor(form), out);
  return pointwise::Map(
      "gelu_backward",
      form == GeluForm::kTanh ? kTanhGeluSlopeFunctor : kExactGeluSlopeFunctor,
      stream, {grad, a}, out);
}

absl::StatusOr<Tensor> GeluBackward(const Stream& stream, const Operand& grad,
                                    const Operand& a, GeluForm form) {
  return Allocating(GeluBackwardInto, stream, grad, a, form);
}

namespace {

template <auto kInto, class... Operands>
absl::Status ByWord(const Stream& stream, const Operands&... operands,
                    std::optional<std::string_view> word, const Output& out) {
  if (word == "tanh") return kInto(stream, operands..., GeluForm::kTanh, out);
  if (word.value_or("none") == "none") {
    return kInto(stream, operands..., GeluForm::kExact, out);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("gelu: approximation '", *word, "' is unknown"));
}

}  // namespace

GEMOPS_ROWS(Declare<ByWord<GeluInto, Operand>>("gelu(a, approximate)",
                                               pointwise::kOnFloats),
            Declare<ByWord<GeluBackwardInto, Operand, Operand>>(
                "gelu_backward(grad, a, approximate)", pointwise::kOnFloats))

}  // namespace gemops
