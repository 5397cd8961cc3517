#include "objections.h"

#include <c10/core/DefaultDtype.h>

#include <cmath>
#include <cstdint>

#include "tensors.h"

namespace gemops::adapter {
namespace {

constexpr int64_t kLeastPlanes = 8;
constexpr int64_t kLongRow = 192;

const DLTensor& TensorIn(const gemops_arg& arg) {
  return *static_cast<const DLTensor*>(arg.data);
}

at::IntArrayRef ListIn(const gemops_arg& arg) {
  return {static_cast<const int64_t*>(arg.data),
          static_cast<size_t>(arg.integer)};
}

// Whether some output's input coordinate is so near a whole number that
// rounding decides which pixel it reads.
bool HasTies(int64_t outputs, double centre, double step) {
  const double scaled = step * 1024;
  if (scaled == std::rint(scaled) && outputs * scaled < 0x1p22) return false;
  for (int64_t output = centre == 0 ? 1 : 0; output < outputs; ++output) {
    const double at = (static_cast<double>(output) + centre) * step;
    if (std::abs(at - std::rint(at)) < at * 0x1p-22) return true;
  }
  return false;
}

// PyTorch has several kernels for each kind of upsampling, and picks one by
// device, layout and size. Where they disagree, a program keeps its own.
const char* OfUpsampling(const Op& op, const gemops_arg* args) {
  const std::string_view name = op.name;
  const DLTensor& source = TensorIn(args[0]);
  const bool is_backward = name.ends_with("_backward");
  const int dims = name.find("2d") != name.npos ? 2 : 1;
  const at::IntArrayRef outputs = ListIn(args[1]);
  const at::IntArrayRef inputs =
      is_backward ? ListIn(args[2]) : SizesOf(source);
  if (std::ssize(outputs) != dims || std::ssize(inputs) != dims + 2) {
    return nullptr;
  }
  const bool is_nearest = name.find("nearest") != name.npos;
  const bool is_exact = name.find("exact") != name.npos;
  // These kernels compute coordinates in another precision than the rest.
  const bool rounds_otherwise = is_nearest && !is_backward &&
                                source.device.device_type == kDLCPU &&
                                (is_exact || source.dtype.bits == 64);
  // gemops's vectors run across planes, and PyTorch's along a row.
  const bool has_few_planes = inputs[0] < kLeastPlanes &&
                              inputs[0] * inputs[1] < kLeastPlanes &&
                              (source.strides[dims + 1] == 1 || dims == 1);
  if (!is_nearest && !is_backward && source.device.device_type == kDLCPU &&
      has_few_planes && outputs.back() >= kLongRow) {
    return "PyTorch is faster at blending a few planes on the CPU";
  }
  for (int i = 0; i < dims; ++i) {
    const gemops_arg& scale = args[op.parameter_count - dims + i];
    const double ratio = static_cast<double>(outputs[i]) / inputs[i + 2];
    const double factor =
        scale.kind == GEMOPS_ARG_REAL && scale.real > 0 ? scale.real : ratio;
    if (factor != ratio && (ratio == 1 || (ratio == 2 && is_nearest))) {
      return "PyTorch's kernels differ on a scale that rounds to 1 or 2";
    }
    if (rounds_otherwise && outputs[i] <= INT32_MAX &&
        HasTies(outputs[i], is_exact ? 0.5 : 0, 1 / factor)) {
      return "PyTorch's kernels differ on an output halfway between pixels";
    }
  }
  return nullptr;
}

// Ints meet a float number in the default dtype, and gemops takes float32.
const char* OfSearch(const Op&, const gemops_arg* args) {
  const bool has_real =
      args[0].kind == GEMOPS_ARG_REAL || args[1].kind == GEMOPS_ARG_REAL;
  return has_real && c10::get_default_dtype_as_scalartype() != at::kFloat
             ? "a number may have the default dtype, which is not float32"
             : nullptr;
}

}  // namespace

Objection ObjectionFor(std::string_view op) {
  if (op.find("upsample_") != op.npos) return OfUpsampling;
  if (op == "searchsorted" || op == "bucketize" || op == "isin") {
    return OfSearch;
  }
  return nullptr;
}

}  // namespace gemops::adapter
