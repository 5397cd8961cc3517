// One call of any op, in a form that the harness can run anywhere.

#ifndef GEMOPS_TESTS_SUPPORT_CALL_H_
#define GEMOPS_TESTS_SUPPORT_CALL_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"
#include "tests/reference/reference.h"
#include "tests/support/array.h"

namespace gemops::test {

using Views = absl::Span<const View>;
using Outputs = absl::Span<const Output>;
using Tensors = absl::StatusOr<std::vector<Tensor>>;
using Expectations = std::vector<reference::Expected>;

struct Call {
  std::string op;  // As it prefixes the op's errors.
  std::string arguments;
  std::vector<Array> inputs;
  int output_count = 1;

  // The op's two forms, given `inputs` on the stream's device.
  std::function<Tensors(const Stream&, Views)> allocate;
  std::function<absl::Status(const Stream&, Views, Outputs)> into;

  // The reference, given `inputs` on the host and any destination's dtype.
  std::function<Expectations(Views, std::optional<DType>)> reference;

  Expectations Expect(std::optional<DType> out = std::nullopt) const;

  // Destinations of the dtypes and sizes that the reference gives.
  std::vector<Array> BlankOutputs(Arrangement arrangement = kRowMajor) const;

  std::string ToString() const;
};

Scalar AsScalar(Number number);

template <class... Each>
Tensors Moved(Each&... each) {
  std::vector<Tensor> tensors;
  (tensors.push_back(std::move(each)), ...);
  return tensors;
}

Tensors AsTensors(absl::StatusOr<Tensor> result);
Tensors AsTensors(absl::StatusOr<ValuesAndIndices> result);

// A call of an op's two forms. `arguments` makes a tuple of those between the
// stream and the outputs from the inputs, and `reference` takes the same.
template <int kOutputs = 1, class Allocate, class Into, class Arguments,
          class Reference>
Call CallOfForms(std::string op, std::vector<Array> inputs, Allocate allocate,
                 Into into, const Arguments& arguments, Reference reference) {
  Call call = {std::move(op), "", std::move(inputs), kOutputs, {}, {}, {}};
  call.allocate = [=](const Stream& stream, Views in) {
    return AsTensors(
        std::apply(allocate, std::tuple_cat(std::tie(stream), arguments(in))));
  };
  call.into = [=](const Stream& stream, Views in, Outputs out) {
    const auto head =
        std::tuple_cat(std::tie(stream), arguments(in), std::tie(out[0]));
    if constexpr (kOutputs == 1) {
      return std::apply(into, head);
    } else {
      return std::apply(into, std::tuple_cat(head, std::tie(out[1])));
    }
  };
  call.reference = [=](Views in, std::optional<DType>) {
    return Expectations{std::apply(reference, arguments(in))};
  };
  return call;
}

// A call whose arrays have been copied to a stream's device, whole buffers at a
// time, so that gaps, alignment and aliasing are as on the host. The arrays
// themselves never change.
class StagedCall {
 public:
  StagedCall(Stream stream, Call call, std::vector<Array> outputs = {});

  const Call& call() const { return call_; }
  const std::vector<View>& inputs() const { return input_views_; }
  const std::vector<MutableView>& outputs() const { return output_views_; }

  // Run the op on any stream of the same device, and do not wait for it.
  Tensors Allocate(const Stream& stream) const;
  absl::Status Into(const Stream& stream) const;

  // The outputs as they now are on the device.
  std::vector<Array> Download() const;

  // Checks the outputs' values, and that the rest of their buffers is intact.
  absl::Status Verify() const;
  absl::Status VerifyGaps() const;

  // Checks that no byte of any input or output buffer has changed.
  absl::Status VerifyUntouched() const;

  // Puts back what the outputs' buffers first held.
  void ResetOutputs() const;

 private:
  MutableView Stage(const Array& array);
  void Upload(const Array& array) const;
  Array Download(const Array& array) const;
  absl::Status VerifyGaps(const std::vector<Array>& results) const;

  Stream stream_;
  Call call_;
  std::vector<Array> outputs_;
  std::map<const void*, Tensor> copies_;  // By the host buffer's address.
  std::vector<View> input_views_;
  std::vector<MutableView> output_views_;
};

// Compares two buffers of one size byte for byte.
absl::Status CheckSameBytes(const Array& expected, const Array& actual);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SUPPORT_CALL_H_
