// For the rows of this family, which have the signatures of PyTorch's kernels
// and follow their habits: those differ between its CPU and its GPU.

#ifndef GEMOPS_NORMALIZE_PYTORCH_H_
#define GEMOPS_NORMALIZE_PYTORCH_H_

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/normalize/normalization.h"
#include "gemops/ops/declare.h"  // IWYU pragma: export

namespace gemops {
namespace pytorch {

inline constexpr OpFacts kFacts = {Family::kNormalize, kFloatDTypes};

using Maybe = std::optional<View>;

// Whether the call is an accelerator's, even if it has fallen back to the host.
inline bool IsGpu(const Stream& stream) {
  return !stream.device().is_cpu() || StreamInternals::stands_in(stream);
}

// Leaves to PyTorch a call that it refuses, or answers in a way of its own.
inline absl::Status Require(bool holds, std::string_view otherwise) {
  return holds ? absl::OkStatus() : absl::UnimplementedError(otherwise);
}

// The dtype that all given parameters have, or else the input's.
inline absl::StatusOr<DType> SharedDType(
    const View& input, std::initializer_list<const View*> parameters) {
  std::optional<DType> shared;
  for (const View* parameter : parameters) {
    if (parameter == nullptr) continue;
    GEMOPS_RETURN_IF_ERROR(Require(!shared || shared == parameter->dtype(),
                                   "the parameters differ in dtype"));
    shared = parameter->dtype();
  }
  return shared.value_or(input.dtype());
}

template <class T>
const View* Given(const std::optional<T>& view) {
  return view ? &*view : nullptr;
}

// Asks `out` for a result of another dtype.
struct Retyped {
  absl::StatusOr<MutableView> operator()(TensorSpec spec) const {
    spec.dtype = dtype;
    return out.Resolve(spec);
  }

  const Output& out;
  DType dtype;
};

// Which of a backward op's results are wanted.
struct Mask {
  std::optional<Output> If(size_t index, const Output& out) const {
    if (index < wanted.size() && wanted[index] == 0) return std::nullopt;
    return out;
  }

  DimSpan wanted;
};

}  // namespace pytorch

template <>
struct declare::Passing<pytorch::Mask> : PassedAs<kMask, DimSpan, true> {
  static pytorch::Mask Read(const Argument& a) { return {PassedAs::Read(a)}; }
};

}  // namespace gemops

#endif  // GEMOPS_NORMALIZE_PYTORCH_H_
