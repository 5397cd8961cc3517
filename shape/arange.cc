#include "gemops/shape/arange.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/shape/patterns.h"

namespace gemops {

namespace {

template <class T>
T As(const Scalar& number) {
  T value = 0;
  cpu::Cast(number.view().data(), number.dtype(), &value, DTypeOf<T>(), 1);
  return value;
}

// Sets the ramp's parameters, and returns its length.
template <class T>
absl::StatusOr<int64_t> Measure(T start, T end, T step, Iteration& ramp) {
  const auto refuse = [&](const char* reason) {
    return absl::InvalidArgumentError(
        absl::StrCat("steps of ", step, " from ", start, " to ", end, reason));
  };
  if (!(step > 0 ? start <= end : step < 0 && end <= start)) {
    return refuse(" never arrive");
  }
  ramp.dtype = DTypeOf<T>();
  ramp.parameter_count = shape::kPatternParameters;
  ramp.parameters[0] = std::bit_cast<Immediate>(start);
  ramp.parameters[1] = std::bit_cast<Immediate>(step);
  if constexpr (std::is_integral_v<T>) {
    const uint64_t distance =
        static_cast<uint64_t>(std::max(start, end)) - std::min(start, end);
    const uint64_t count =
        distance / Magnitude(step) + (distance % Magnitude(step) != 0);
    if (count < uint64_t{1} << 62) return count;
  } else {
    const double count = std::ceil((end - start) / step);
    if (count < 0x1p62 && std::isfinite(step)) {
      return static_cast<int64_t>(count);
    }
  }
  return refuse(" are too many or too long");
}

absl::Status Run(const Stream& stream, const Scalar& start, const Scalar& end,
                 const Scalar& step, std::optional<DType> dtype,
                 const Output& output) {
  const bool is_real = IsFloating(start.dtype()) || IsFloating(end.dtype()) ||
                       IsFloating(step.dtype());
  Iteration ramp;
  GEMOPS_DECLARE_OR_RETURN(
      count, is_real ? Measure(As<double>(start), As<double>(end),
                               As<double>(step), ramp)
                     : Measure(As<int64_t>(start), As<int64_t>(end),
                               As<int64_t>(step), ramp));
  const DType result =
      dtype.value_or(is_real ? DType::kFloat32 : DType::kInt64);
  GEMOPS_RETURN_IF_ERROR(CheckDType(result));
  GEMOPS_DECLARE_OR_RETURN(
      out, ResolveOutput("out", output, {result, {count}, {1}}, stream));
  GEMOPS_RETURN_IF_ERROR(CheckKind(ramp.dtype, out));
  if (count == 0) return absl::OkStatus();
  ramp.inputs = 0;
  SetOutput(out, ramp.slots[kResultSlot]);
  ramp.loop.Append({count, {ByteStride(out, 0)}});
  return Launch(shape::kRamp, stream, ramp);
}

absl::Status ArangeAs(const Stream& stream, const Scalar& start,
                      const Scalar& end, const Scalar& step,
                      std::optional<DType> dtype, const Output& out) {
  GEMOPS_OFFER_AS(stream, GEMOPS_ROW_CALL("arange", start, end, step, out),
                  ArangeAs, start, end, step, dtype, out);
  return Named("arange", Run(stream, start, end, step, dtype, out));
}

absl::Status ByDefault(const Stream& stream, const std::optional<Scalar>& start,
                       const Scalar& end, const std::optional<Scalar>& step,
                       const Output& out) {
  return ArangeInto(stream, start.value_or(0), end, step.value_or(1), out);
}

}  // namespace

absl::Status ArangeInto(const Stream& stream, const Scalar& start,
                        const Scalar& end, const Scalar& step,
                        const Output& out) {
  return ArangeAs(stream, start, end, step, std::nullopt, out);
}

absl::StatusOr<Tensor> Arange(const Stream& stream, const Scalar& start,
                              const Scalar& end, const Scalar& step,
                              std::optional<DType> dtype) {
  return Allocating(ArangeAs, stream, start, end, step, dtype);
}

GEMOPS_ROWS(Declare<ByDefault>("arange(start, end, step)",
                               {Family::kShape, kNumberDTypes}))

}  // namespace gemops
