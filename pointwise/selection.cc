// The ops of selection.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/selection.h"

#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/iteration.h"
#include "gemops/pointwise/functors.h"

namespace gemops {

absl::Status MaskedFillInto(const Stream& stream, const View& a,
                            const Operand& mask, const Operand& value,
                            const Output& out) {
  GEMOPS_OFFER(stream, "masked_fill", a, mask, value, out);
  static const pointwise::Functor kFunctor = [] {
    pointwise::Functor functor = InOrder(kWhereFunctor, Order::kRowMajor);
    functor.arguments = ArgumentNames("(mask, value, a)");
    return functor;
  }();
  const auto fill = [&](const View& with) {
    absl::Status status =
        pointwise::Map("masked_fill", kFunctor, stream, {mask, with, a}, out);
    // A view of a number would not outlive this call, as an inference must.
    Inference* const inference = Inference::Of(out);
    if (inference != nullptr && status.ok() && value.view() == nullptr) {
      std::get<MapCall>(inference->call).operands[1] = value.scalar();
    }
    return status;
  };
  const auto refuse = [](absl::Status status) {
    return Named("masked_fill", std::move(status));
  };
  const View source = value.view() ? *value.view() : value.scalar().view();
  if (source.rank() != 0) {
    return refuse(absl::InvalidArgumentError("value has dims"));
  }
  if (source.dtype() == a.dtype() || IsStorageOnly(a.dtype())) {
    return fill(source);
  }

  GEMOPS_RETURN_IF_ERROR(refuse(CheckView("value", source, Device::Cpu())));
  double real = 0;
  cpu::Cast(source.data(), source.dtype(), &real, DType::kFloat64, 1);
  GEMOPS_RETURN_IF_ERROR(refuse(CheckFits(
      "value", value.view() ? Scalar(real) : value.scalar(), a.dtype())));
  Immediate converted;
  cpu::Cast(source.data(), source.dtype(), &converted, a.dtype(), 1);
  return fill(View(&converted, a.dtype(), {}));
}

absl::StatusOr<Tensor> MaskedFill(const Stream& stream, const View& a,
                                  const Operand& mask, const Operand& value) {
  return Allocating(MaskedFillInto, stream, a, mask, value);
}

GEMOPS_ROWS([] {
  Op op = Declare<MaskedFillInto>("masked_fill(a, mask, value)",
                                  pointwise::kOnAnyDType);
  op.parameter_storage[1].type = Parameter::Type::kCondition;
  return op;
}())

}  // namespace gemops
