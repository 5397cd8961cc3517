#include "gemops/product/operands.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "gemops/device/dtype_set.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::product {

absl::Status Operands::Add(std::string_view name, const View& view) {
  // The kernels count in 31 bits, and step a little past the end.
  constexpr int64_t kLongest = int64_t{1} << 29;
  GEMOPS_RETURN_IF_ERROR(CheckStoredView(name, view, stream_.device()));
  if (std::ranges::any_of(view.sizes(),
                          [](int64_t size) { return size > kLongest; })) {
    return absl::UnimplementedError(
        absl::StrCat(name, " has sizes ", DimsToString(view.sizes()),
                     ", of which one is over 2^29"));
  }
  all_.push_back({name, &view});
  return absl::OkStatus();
}

absl::Status Operands::AddFloats(std::string_view name, const View& view) {
  GEMOPS_RETURN_IF_ERROR(Add(name, view));
  if (dtype_ != DType::kBool) return CheckSameDType(name, dtype_, view);
  if (!kModelDTypes.Has(view.dtype())) {
    return NotImplementedFor(view.dtype());
  }
  dtype_ = view.dtype();
  return absl::OkStatus();
}

absl::Status Operands::CheckWritable(std::string_view name,
                                     const View& view) const {
  if (OverlapsItself(view)) return OverlapError(name, "itself");
  for (const Named& other : all_) {
    if (other.name != name && Overlaps(view, *other.view)) {
      return OverlapError(name, other.name);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<MutableView> Operands::Resolve(const Output& output,
                                              DimSpan sizes) const {
  GEMOPS_DECLARE_OR_RETURN(
      out, ResolveOutput("out", output, RowMajorSpec(dtype_, sizes), stream_));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", dtype_, out));
  GEMOPS_RETURN_IF_ERROR(CheckWritable("out", out));
  return out;
}

absl::Status SizesError(std::string_view name, const View& view,
                        std::string_view wanted) {
  return absl::InvalidArgumentError(absl::StrCat(
      name, " has sizes ", DimsToString(view.sizes()), ", not ", wanted));
}

absl::Status ExpansionError(std::string_view name, const View& view,
                            DimSpan sizes) {
  return SizesError(name, view,
                    absl::StrCat("ones that expand to ", DimsToString(sizes)));
}

absl::Status FillWithZeros(const Stream& stream, const MutableView& out) {
  constexpr float kZero = 0;
  return LaunchFill(stream, View(&kZero, {}), out);
}

}  // namespace gemops::product
