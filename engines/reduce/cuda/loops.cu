// The CUDA kernels of one reducer; see ops/kernel.bzl.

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
ReduceKernels KernelsOf() {
  ReduceKernels kernels = {{&kReduceEngine}, {}};
  ForEachDTypeIn<Op::kDTypes>([&]<class T>(T, int index) {
    const auto set = [&](Sweep sweep, void (*kernel)(Arguments)) {
      kernels.by_dtype[index][static_cast<int>(sweep)] =
          reinterpret_cast<const void*>(kernel);
    };
    set(Sweep::kRowVectors, ReduceRows<Op, T, kPerVector<T>>);
    set(Sweep::kRowElements, ReduceRows<Op, T, 1>);
    set(Sweep::kSlabVectors, ReduceSlabs<Op, T, kPerVector<T>>);
    set(Sweep::kSlabElements, ReduceSlabs<Op, T, 1>);
    set(Sweep::kColumnVectors, ReduceColumns<Op, T, ColumnWidth(DTypeOf<T>())>);
    set(Sweep::kColumnElements, ReduceColumns<Op, T, 1>);
    set(Sweep::kPartials, ReducePartials<Op, typename Reading<Op, T>::Total>);
  });
  return kernels;
}

}  // namespace
}  // namespace cuda

namespace compiled {
const Compiled* GEMOPS_ENTRY(int) {
  static const cuda::ReduceKernels kKernels =
      cuda::KernelsOf<lanes::GEMOPS_FUNCTOR>();
  return &kKernels;
}
}  // namespace compiled
}  // namespace gemops
