// The CUDA kernels of one reduction kernel; see ops/kernel.bzl.

#include <cstdint>
#include <limits>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/reduce/cuda/columns.cuh"
#include "gemops/engines/reduce/cuda/rows.cuh"
#include "gemops/engines/reduce/cuda/slabs.cuh"

namespace gemops {
namespace lanes {
namespace {
#include GEMOPS_ARITHMETIC
}  // namespace
}  // namespace lanes

namespace cuda {
namespace {

template <class Op>
FoldKernels KernelsOf() {
  FoldKernels kernels = {{&kFoldEngine}, {}};
  ForEachDTypeIn<Op::kDTypes>([&]<class T>(T, int index) {
    const auto set = [&](Sweep sweep, void (*kernel)(Arguments)) {
      kernels.by_dtype[index][static_cast<int>(sweep)] =
          reinterpret_cast<const void*>(kernel);
    };
    set(Sweep::kRowVectors, FoldRows<Op, T, kPerVector<T>>);
    set(Sweep::kRowElements, FoldRows<Op, T, 1>);
    set(Sweep::kSlabVectors, FoldSlabs<Op, T, kPerVector<T>>);
    set(Sweep::kSlabElements, FoldSlabs<Op, T, 1>);
    set(Sweep::kColumnVectors, FoldColumns<Op, T, ColumnWidth(DTypeOf<T>())>);
    set(Sweep::kColumnElements, FoldColumns<Op, T, 1>);
    set(Sweep::kPartials, FoldPartials<Op, typename Reading<Op, T>::Total>);
  });
  return kernels;
}

}  // namespace
}  // namespace cuda

namespace compiled {
const Compiled* GEMOPS_ENTRY(int) {
  static const cuda::FoldKernels kKernels =
      cuda::KernelsOf<lanes::GEMOPS_FUNCTOR>();
  return &kKernels;
}
}  // namespace compiled
}  // namespace gemops
