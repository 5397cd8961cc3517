#include "gemops/loss/total_error.h"

#include <cmath>
#include <cstdint>

#include "gemops/device/status_macros.h"
#include "gemops/engines/row/job.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/loss/total_error-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(TotalErrorPrograms);

namespace loss {
namespace {

// Long enough for RowRules::is_flat.
constexpr int64_t kLeastCount = 4096;

}  // namespace

bool SuitsTotalError(const Stream& stream, const Operand& input,
                     const Operand& target, const ErrorCurve& curve) {
  const View* const x = input.view();
  const View* const y = target.view();
  return x != nullptr && y != nullptr &&
         CheckView("input", *x, stream.device()).ok() &&
         CheckView("target", *y, stream.device()).ok() &&
         x->numel() >= kLeastCount && IsFloating(x->dtype()) &&
         x->dtype() == y->dtype() && x->sizes() == y->sizes() && IsDense(*x) &&
         IsDenseIn(*y, MemoryOrder(*x)) &&
         std::isnormal(static_cast<float>(curve.curvature)) &&
         std::isnormal(static_cast<float>(curve.slope));
}

absl::Status TotalErrorInto(const Stream& stream, const View& input,
                            const View& target, const ErrorCurve& curve,
                            LossReduction reduction, const Output& out) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(job.Accept("input", input));
  GEMOPS_RETURN_IF_ERROR(job.Accept("target", target));
  const row::Array total =
      job.Write("out", out, {input.dtype(), {}, {}}, row::Fit::kSameDType);
  row::Rows rows = job.ReadRows({MemoryOrder(input), 0, input.rank()},
                                input.dtype(), input, &target);
  rows.writes_partials = true;
  const lanes::SumErrors sum = {curve.knee, curve.curvature, curve.slope,
                                std::isinf(curve.knee) ? 0 : curve.knee / 2};
  const lanes::Pieces pieces = {job.Run(sum, rows), {.statistics = 1}};
  const int64_t divisor = reduction == LossReduction::kMean ? input.numel() : 1;
  job.Run(lanes::MergeErrors{pieces, static_cast<double>(divisor), total},
          row::TaskGroups{1, pieces.OfEach()});
  return job.Finish();
}

}  // namespace loss
}  // namespace gemops
