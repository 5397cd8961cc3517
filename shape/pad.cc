#include "gemops/shape/pad.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/layout.h"
#include "gemops/shape/rearrange.h"

namespace gemops {

namespace {

// Up to here, filling everything first costs less than a launch for each
// border.
constexpr int64_t kSmallBytes = 256 << 10;
constexpr int64_t kSmallAcceleratorBytes = 8 << 20;

// So it does if the borders are less than this far apart in memory. Filling
// them alone would read and write most of the lines anyway, in small pieces.
constexpr int64_t kShortRunBytes = 512;

// The bytes of `out` from one border to the next.
int64_t RunBytes(const View& kept, const View& out) {
  int64_t bytes = SizeOf(out.dtype());
  for (const int64_t dim : MemoryOrder(out)) {
    bytes *= kept.sizes()[dim];
    if (kept.sizes()[dim] != out.sizes()[dim]) break;
  }
  return bytes;
}

// Copies `kept` to `starts` in `out`, and fills the rest.
absl::Status Surround(const Stream& stream, const View& kept, DimSpan starts,
                      const View& value, MutableView out) {
  if (out.numel() == 0) return absl::OkStatus();
  const bool at_once =
      out.numel() > kept.numel() &&
      (out.numel() * SizeOf(out.dtype()) <=
           (stream.device().is_cpu() ? kSmallBytes : kSmallAcceleratorBytes) ||
       RunBytes(kept, out) < kShortRunBytes);
  if (at_once) GEMOPS_RETURN_IF_ERROR(LaunchFill(stream, value, out));
  for (int dim = 0; dim < out.rank(); ++dim) {
    const int64_t size = out.sizes()[dim];
    const int64_t stop = starts[dim] + kept.sizes()[dim];
    if (kept.sizes()[dim] == size) continue;
    if (!at_once) {
      GEMOPS_RETURN_IF_ERROR(
          LaunchFill(stream, value, *out.Slice(dim, 0, starts[dim])));
      GEMOPS_RETURN_IF_ERROR(
          LaunchFill(stream, value, *out.Slice(dim, stop, size)));
    }
    out = *out.Slice(dim, starts[dim], stop);
  }
  return LaunchCopy(stream, kept, out);
}

absl::Status Run(const Stream& stream, const View& input, DimSpan pad,
                 const Scalar& value, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  if (pad.size() % 2 != 0 || std::ssize(pad) > 2 * input.rank()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "pad ", DimsToString(pad), " is not two widths for each of up to ",
        input.rank(), " dims"));
  }
  View kept = input;
  Dims sizes(input.sizes().begin(), input.sizes().end());
  Dims starts(input.rank());
  for (int i = 0, dim = input.rank() - 1; i < std::ssize(pad); i += 2, --dim) {
    const int64_t before = pad[i];
    const int64_t after = pad[i + 1];
    int64_t& size = sizes[dim];
    if (before < -size || after < -size - std::min<int64_t>(before, 0)) {
      return absl::InvalidArgumentError(
          absl::StrCat("widths ", before, " and ", after, " cut more than the ",
                       size, " elements of dim ", dim));
    }
    kept = *kept.Slice(dim, std::max<int64_t>(-before, 0),
                       size + std::min<int64_t>(after, 0));
    starts[dim] = std::max<int64_t>(before, 0);
    if (__builtin_add_overflow(size, before, &size) ||
        __builtin_add_overflow(size, after, &size)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the size of dim ", dim, " overflows int64"));
    }
  }
  const bool grows =
      std::ranges::any_of(pad, [](int64_t width) { return width > 0; });
  if (grows) GEMOPS_RETURN_IF_ERROR(CheckFits("value", value, input.dtype()));
  const TensorSpec spec =
      grows ? SpecSuggestedBy(input, sizes) : SpecLike(kept);
  if (Inference* inference = Inference::Of(output)) {
    inference->result = spec;
    if (kept.numel() > 0) inference->call = PasteCall{{{kept, starts}}, value};
    return absl::OkStatus();
  }
  GEMOPS_DECLARE_OR_RETURN(out,
                           shape::ResolveApart(stream, input, spec, output));
  return Surround(stream, kept, starts, value.view(), out);
}

}  // namespace

absl::Status ConstantPadNdInto(const Stream& stream, const View& input,
                               DimSpan pad, const Scalar& value,
                               const Output& out) {
  GEMOPS_OFFER(stream, "constant_pad_nd", input, pad, value, out);
  return Named("constant_pad_nd", Run(stream, input, pad, value, out));
}

absl::StatusOr<Tensor> ConstantPadNd(const Stream& stream, const View& input,
                                     DimSpan pad, const Scalar& value) {
  return Allocating(ConstantPadNdInto, stream, input, pad, value);
}

GEMOPS_ROWS(Declare<ConstantPadNdInto>("constant_pad_nd(input, pad, value)",
                                       {.family = Family::kShape,
                                        .infers = true}))

}  // namespace gemops
