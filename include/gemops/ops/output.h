#ifndef GEMOPS_OPS_OUTPUT_H_
#define GEMOPS_OPS_OUTPUT_H_

#include <optional>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

struct Inference;
namespace internal {
class Batch;
}  // namespace internal

// The destination of an op's `Into` form. It refers to what it was made from,
// so use it only as an argument.
//
// The destination must be on the stream's device and have exactly the result's
// sizes; its strides are free, as long as it does not overlap itself. A call
// that refuses its arguments writes nothing.
class Output {
 public:
  using Provider =
      absl::FunctionRef<absl::StatusOr<MutableView>(const TensorSpec&)>;

  // Writes into a MutableView or a Tensor.
  Output(const MutableView& view) : view_(&view) {}  // NOLINT: implicit.

  // Writes into the view that `provider` returns. It is called once the inputs
  // have been accepted, with the dtype and layout of the result that the
  // allocating form would give. Its error ends the call and is passed on, which
  // also lets a caller infer a result's shape without running the op.
  template <class Function>
    requires std::is_invocable_r_v<absl::StatusOr<MutableView>, const Function&,
                                   const TensorSpec&>
  Output(const Function& provider)  // NOLINT: implicit.
      : provider_(provider) {}

  // The view to write a result of `spec` into.
  absl::StatusOr<MutableView> Resolve(const TensorSpec& spec) const {
    if (provider_.has_value()) return (*provider_)(spec);
    return *view_;
  }

 private:
  friend class internal::Batch;
  friend struct Inference;

  internal::Batch* batch_ = nullptr;  // See for_each.h.
  Inference* inference_ = nullptr;    // Set if the call must only be checked.
  const MutableView* view_ = nullptr;
  std::optional<Provider> provider_;
};

namespace internal {

// The allocating form of an op, given a call of its `Into` form.
absl::StatusOr<Tensor> IntoNew(
    const Stream& stream, absl::FunctionRef<absl::Status(const Output&)> into);
absl::StatusOr<ValuesAndIndices> IntoNew(
    const Stream& stream,
    absl::FunctionRef<absl::Status(const Output&, const Output&)> into);

absl::StatusOr<std::pair<Tensor, Tensor>> IntoNewPair(
    const Stream& stream,
    absl::FunctionRef<absl::Status(const Output&, const Output&)> into);

}  // namespace internal
}  // namespace gemops

#endif  // GEMOPS_OPS_OUTPUT_H_
