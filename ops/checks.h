// The argument checks that all ops share. `name` is the argument's.

#ifndef GEMOPS_OPS_CHECKS_H_
#define GEMOPS_OPS_CHECKS_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/cause.h"
#include "gemops/device/stream.h"
#include "gemops/ops/named.h"  // IWYU pragma: export
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"
#include "gemops/ops/promote.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// The errors of the inline checks below, which every call passes through.
[[gnu::cold]] absl::Status ViewError(std::string_view name, const View& view,
                                     Device device);
[[gnu::cold]] absl::Status KindError(DType result, DType out);

// Refuses a view that is invalid or not on `device`.
inline absl::Status CheckStoredView(std::string_view name, const View& view,
                                    Device device) {
  if (view.device() == device && view.Validate().ok()) return absl::OkStatus();
  return ViewError(name, view, device);
}

// The same, and one of a dtype that is only stored.
inline absl::Status CheckView(std::string_view name, const View& view,
                              Device device) {
  if (IsStorageOnly(view.dtype())) return ViewError(name, view, device);
  return CheckStoredView(name, view, device);
}

// The view for a result of `spec`: valid, on the stream's device, of the right
// sizes and not overlapping itself. Its dtype is for the op to check.
absl::StatusOr<MutableView> ResolveOutput(std::string_view name,
                                          const Output& output,
                                          const TensorSpec& spec,
                                          const Stream& stream);

// Refuses an `out` whose kind is lower than that of `result`.
inline absl::Status CheckKind(DType result, const View& out) {
  if (KindOf(out.dtype()) >= KindOf(result)) return absl::OkStatus();
  return KindError(result, out.dtype());
}

// The error for a dtype that an op does not compute in.
[[gnu::cold]] absl::Status NotImplementedFor(DType dtype);

// Refuses a value that is none of DType's, or one that is only stored.
absl::Status CheckDType(DType dtype);

// Refuses an output that has another dtype than `result`.
absl::Status CheckSameDType(std::string_view name, DType result,
                            const View& out, Cause cause = Cause::kOther);

// The dtype that valid `operands` promote to.
DType ResultType(absl::Span<const Operand> operands);

// A number's value, to check it or to choose by it.
double AsDouble(const Scalar& number);

// The largest value of a float dtype, short of infinity.
double GreatestFinite(DType dtype);

// Refuses a number past the range of `dtype`, as PyTorch does: a float may be
// infinite, and an int as low as -255 wraps into uint8.
absl::Status CheckFits(std::string_view name, const Scalar& number,
                       DType dtype);

// The error for an output that shares memory with another argument.
[[gnu::cold]] absl::Status OverlapError(std::string_view name,
                                        std::string_view other);

}  // namespace gemops

#endif  // GEMOPS_OPS_CHECKS_H_
