#include "gemops/ops/infer.h"

#include <algorithm>

namespace gemops {

bool Arithmetic::operator==(const Arithmetic& other) const {
  return kernel.cpu == other.kernel.cpu && kernel.index == other.kernel.index &&
         dtype == other.dtype && std::ranges::equal(read_as, other.read_as);
}

absl::StatusOr<Inference> Infer(const Op& op, const Stream& stream,
                                const Argument* arguments) {
  Inference inference;
  // A front end with no call to describe goes on to ask for its output, which
  // it does before it touches any tensor. That request ends the call.
  bool has_asked = false;
  const auto provide =
      [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
    inference.result = spec;
    has_asked = true;
    return absl::UnimplementedError(
        "its outputs cannot be fused on this device");
  };
  const Output outputs[] = {inference.Into(provide), provide};
  absl::Status status = op.run(stream, arguments, outputs);
  if (status.ok() || (has_asked && op.outputs == 1)) return inference;
  return status;
}

}  // namespace gemops
