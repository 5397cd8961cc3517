#include "gemops/engines/matvec/cpu/input.h"

#include <cmath>
#include <cstdint>

#include "gemops/device/status_macros.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::matvec {

absl::Status Input::Prepare(const Work& work) {
  const bool has_pairs = work.dtype == DType::kBFloat16 && HasBFloat16Pairs();
  // The extra step keeps the rows in different sets of the L1 cache.
  const int64_t stride = cpu::PadTo(work.inputs, kInputStep) + kInputStep;
  const int64_t count = work.rows * stride;
  GEMOPS_RETURN_IF_ERROR(
      scratch_.Allocate((count + (has_pairs ? count / 2 : 0)) * sizeof(float)));
  const cpu::Tile from = TileOf(work.input, work.dtype);
  const cpu::Extent extent = {work.rows, work.inputs};
  floats_ = {reinterpret_cast<float*>(scratch_.data()), stride};
  cpu::CopyAndPadRows(from, floats_.AsTile(), extent);

  // Pairs are of no use if every sum would have to be computed again.
  bool trusts_some = false;
  for (int row = 0; has_pairs && row < work.rows; ++row) {
    least_trusted_[row] = LeastTrustedSum(floats_[row], stride);
    trusts_some |= !std::isnan(least_trusted_[row]);
  }
  if (trusts_some) {
    pairs_ = {floats_.data + count, stride / 2};
    cpu::CopyAndPadRows(from, cpu::Tile::Dense(pairs_.data, work.dtype, stride),
                        extent);
  }
  return absl::OkStatus();
}

}  // namespace gemops::matvec
