#include "compare.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <tuple>

namespace gemops::adapter {
namespace {

// The tolerance is wide enough for another order of summation.
double ToleranceOf(at::ScalarType dtype) {
  switch (dtype) {
    case at::kDouble:
      return 1e-10;
    case at::kFloat:
      return 1e-4;
    case at::kHalf:
      return 4e-3;
    case at::kBFloat16:
      return 3e-2;
    default:
      return 0;
  }
}

// The mean magnitude, without the huge values that masks are made of.
double ScaleOf(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.numel() == 0) return 0;
  const at::Tensor sizes = tensor.to(at::kDouble).abs();
  const double huge = tensor.scalar_type() == at::kHalf ? 3e4 : 1e30;
  return sizes.where(sizes.lt(huge), 0).mean().item<double>();
}

std::string DifferenceOf(const at::Tensor& ours, const at::Tensor& theirs,
                         const at::Tensor& terms) {
  if (ours.sizes() != theirs.sizes() || ours.dtype() != theirs.dtype()) {
    return c10::str("is ", ours.dtype(), ours.sizes(), ", and PyTorch's is ",
                    theirs.dtype(), theirs.sizes());
  }
  const at::ScalarType wide =
      ours.is_floating_point() ? at::kDouble : at::kLong;
  const at::Tensor a = ours.to(wide).flatten();
  const at::Tensor b = theirs.to(wide).flatten();
  const double tolerance = ToleranceOf(ours.scalar_type());
  const double floor = tolerance * std::max(ScaleOf(theirs), ScaleOf(terms));
  const at::Tensor close =
      ours.is_floating_point() ? a.isclose(b, tolerance, floor, true) : a.eq(b);
  if (close.all().item<bool>()) return "";
  const auto first = close.to(at::kByte).argmin().item<int64_t>();
  return c10::str("of ", ours.dtype(), ours.sizes(), " has ", a[first].item(),
                  " at element ", first, ", and PyTorch's has ",
                  b[first].item());
}

void DropUnspecified(std::string_view op, Results& results) {
  // Ties may come in any order, and the buffer is private to a kernel.
  if (op == "topk" || op == "sort" || op == "log_sigmoid_forward") {
    results.resize(1);
  }
  if (op == "topk") results[0] = std::get<0>(results[0].flatten().sort());
  if (op == "cudnn_batch_norm") results[3] = at::Tensor();
}

}  // namespace

std::string DifferenceOf(std::string_view op, Results ours, Results theirs,
                         const at::Tensor& terms) {
  if (ours.size() != theirs.size()) return "the numbers of results differ";
  DropUnspecified(op, ours);
  DropUnspecified(op, theirs);
  for (size_t i = 0; i < ours.size(); ++i) {
    // Either kernel may compute a gradient that was not asked for.
    if (!ours[i].defined() || !theirs[i].defined()) continue;
    const std::string difference = DifferenceOf(ours[i], theirs[i], terms);
    if (!difference.empty()) return c10::str("result ", i, " ", difference);
  }
  return "";
}

}  // namespace gemops::adapter
