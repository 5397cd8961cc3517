#include "gemops/engines/matvec/cuda/tiles.cuh"

namespace gemops::matvec {
namespace {

template <Layout kLayout, class T, int kRows>
__global__ void __launch_bounds__(cuda::kThreads, kResidentBlocks)
    Matvec(const __grid_constant__ Arguments args) {
  MultiplyTiles<kLayout, T, kRows>(args, Unfused());
}

template <Layout kLayout, class T>
const void* ForRows(int rows) {
  constexpr int kLeast = kLayout == Layout::kAny ? kMostRows : kFewRows;
  return reinterpret_cast<const void*>(rows <= kLeast
                                           ? Matvec<kLayout, T, kLeast>
                                           : Matvec<kLayout, T, kMostRows>);
}

template <class T>
const void* ForLayout(Layout layout, int rows) {
  using enum Layout;
  if (layout == kRows) return ForRows<kRows, T>(rows);
  if (layout == kColumns) return ForRows<kColumns, T>(rows);
  if constexpr (lanes::kIsHalf<T>) {
    if (layout == kBytes) return ForRows<kBytes, T>(rows);
    if (layout == kFloat8) return ForRows<kFloat8, T>(rows);
    if (layout == kNibbles) return ForRows<kNibbles, T>(rows);
    if (layout == kWideNibbles) return ForRows<kWideNibbles, T>(rows);
  }
  return ForRows<kAny, T>(rows);
}

}  // namespace

const void* KernelFor(Layout layout, DType dtype, int rows) {
  if (dtype == DType::kFloat32) return ForLayout<float>(layout, rows);
  return dtype == DType::kFloat16 ? ForLayout<Float16>(layout, rows)
                                  : ForLayout<BFloat16>(layout, rows);
}

}  // namespace gemops::matvec
