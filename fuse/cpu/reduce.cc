#include "gemops/fuse/cpu/reduce.h"

#include <cstdint>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fuse/cpu/reduce.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

template <ReduceOp kOp>
struct TileReducer {
  template <class T>
  static HWY_INLINE T Of(T a, T b) {
    using lanes::Add;
    if constexpr (kOp == ReduceOp::kSum) return Add(a, b);
    return kOp == ReduceOp::kMax ? MaxOrNaN(a, b) : MinOrNaN(a, b);
  }

  static HWY_INLINE float Across(V v) {
    if constexpr (kOp == ReduceOp::kSum) return hn::ReduceSum(D(), v);
    if (!hn::AllFalse(D(), hn::IsNaN(v))) return hn::ReduceSum(D(), v);
    return kOp == ReduceOp::kMax ? hn::ReduceMax(D(), v)
                                 : hn::ReduceMin(D(), v);
  }

  static void Rows(const cpu::Tile& tile, cpu::Extent extent, double* totals) {
    const V identity = hn::Set(D(), fuse::IdentityOf(kOp));
    for (int64_t row = 0; row < extent.rows; ++row) {
      const auto* x = reinterpret_cast<const float*>(tile.At(row, 0).data);
      V sums[] = {identity, identity, identity, identity};
      int64_t i = 0;
      for (; i + 4 * kLanes <= extent.columns; i += 4 * kLanes) {
        for (int k = 0; k < 4; ++k) {
          sums[k] = Of(sums[k], hn::LoadU(D(), x + i + k * kLanes));
        }
      }
      V sum = Of(Of(sums[0], sums[1]), Of(sums[2], sums[3]));
      for (; i < extent.columns; i += kLanes) {
        sum = Of(sum, hn::LoadNOr(identity, D(), x + i, extent.columns - i));
      }
      totals[row] = Of<double>(totals[row], Across(sum));
    }
  }

  static void Columns(const cpu::Tile& tile, cpu::Extent extent,
                      float* totals) {
    for (int64_t i = 0; i < extent.columns; i += kLanes) {
      const int64_t left = extent.columns - i;
      V total = hn::LoadU(D(), totals + i);
      for (int64_t row = 0; row < extent.rows; ++row) {
        const auto* x = reinterpret_cast<const float*>(tile.At(row, i).data);
        total = Of(total,
                   left < kLanes ? hn::LoadN(D(), x, left) : hn::LoadU(D(), x));
      }
      hn::StoreU(total, D(), totals + i);
    }
  }
};

void ReduceRows(ReduceOp reduce_op, const cpu::Tile& tile, cpu::Extent extent,
                double* totals) {
  constexpr decltype(&TileReducer<ReduceOp::kSum>::Rows) kByOp[] = {
      TileReducer<ReduceOp::kSum>::Rows, TileReducer<ReduceOp::kMax>::Rows,
      TileReducer<ReduceOp::kMin>::Rows};
  kByOp[static_cast<int>(reduce_op)](tile, extent, totals);
}

void ReduceColumns(ReduceOp reduce_op, const cpu::Tile& tile,
                   cpu::Extent extent, float* totals) {
  constexpr decltype(&TileReducer<ReduceOp::kSum>::Columns) kByOp[] = {
      TileReducer<ReduceOp::kSum>::Columns,
      TileReducer<ReduceOp::kMax>::Columns,
      TileReducer<ReduceOp::kMin>::Columns};
  kByOp[static_cast<int>(reduce_op)](tile, extent, totals);
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(ReduceRows);
HWY_EXPORT(ReduceColumns);
}  // namespace lanes

void fuse::ReduceTileRows(ReduceOp reduce_op, const cpu::Tile& tile,
                          cpu::Extent extent, double* totals) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(ReduceRows)(reduce_op, tile, extent, totals);
}

void fuse::ReduceTileColumns(ReduceOp reduce_op, const cpu::Tile& tile,
                             cpu::Extent extent, float* totals) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(ReduceColumns)(reduce_op, tile, extent, totals);
}

}  // namespace gemops
#endif
