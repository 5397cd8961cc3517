#ifndef GEMOPS_PYTHON_CORE_ARGUMENTS_H_
#define GEMOPS_PYTHON_CORE_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/gemops.h"
#include "gemops/shape/concatenate.h"
#include "python/gemops/adapter/c_api.h"

namespace gemops::python {

Device ToDevice(int32_t device);

// A GemopsCall, as the types that the C++ API takes.
class Arguments {
 public:
  Arguments(const Stream& stream, const GemopsCall& call, GemopsFamily family);

  const Stream& stream() const { return stream_; }
  const View& input() const { return inputs_.front(); }
  Operand operand(size_t index) const;
  Scalar alpha() const { return number(2); }

  DimSpan dims() const { return {call_.dims, call_.dim_count}; }
  bool has_empty_dims() const { return call_.has_dims && dims().empty(); }
  std::optional<int64_t> dim() const;
  bool keepdim() const { return call_.keepdim; }
  std::optional<DType> dtype() const;
  Rounding rounding() const { return static_cast<Rounding>(call_.rounding); }

  // Converts to the Output of a result.
  auto out(size_t index = 0) {
    return [this, index](const TensorSpec& spec) {
      return ProvideOutput(index, spec);
    };
  }

  // Calls cat's or stack's front end on the list.
  absl::Status Join(decltype(shape::Concatenate)* join);

 private:
  View Listed(size_t index) const;
  TensorSpec WithGpuStrides(const TensorSpec& spec) const;
  Scalar number(size_t index) const;
  absl::StatusOr<MutableView> ProvideOutput(size_t index,
                                            const TensorSpec& spec);

  const Stream& stream_;
  const GemopsCall& call_;
  const GemopsFamily family_;
  absl::InlinedVector<View, 8> inputs_;
};

}  // namespace gemops::python

#endif  // GEMOPS_PYTHON_CORE_ARGUMENTS_H_
