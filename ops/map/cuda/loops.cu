// The CUDA kernels of one sheet; see ops/map/sheet.h.

#include <array>
#include <type_traits>

#include "gemops/ops/map/cuda/cycles.cuh"
#include "gemops/ops/map/cuda/interpreter.cuh"
#include "gemops/ops/map/cuda/strips.cuh"
#include "gemops/ops/map/cuda/vectors.cuh"
#include "gemops/ops/map/sheet.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/ops/map/sheet-inl.h"
}  // namespace
}  // namespace lanes

namespace cuda {
namespace {

using lanes::Sheet;

template <class Op>
MapKernels KernelsOf() {
  MapKernels kernels = {{&kMapEngine},
                        {},
                        Op::kRow,
                        Op::kRules.conditions,
                        Op::kRules.tests,
                        kNeeds<Sheet>.outputs,
                        kNeeds<Sheet>.inputs};
  ForEachDTypeIn<Op::kRules.dtypes>([&]<class T>(T, int index) {
    using L = Register<T>;
    const auto set = [&](Access access, auto* kernel) {
      kernels.by_dtype[index][static_cast<int>(access)] =
          reinterpret_cast<const void*>(kernel);
    };
    if constexpr (Op::kOutputs == 1 && Op::kRules.tuned.Has(DTypeOf<T>())) {
      set(Access::kVectors, MapVectors<Op, T, false>);
      set(Access::kVectorsBySingle, MapVectors<Op, T, (Op::kInputs > 1)>);
    }
    if constexpr (Op::kRules.tuned.bits == kAnyDType.bits && Op::kInputs == 2 &&
                  Op::kOutputs == 1 && !Op::kRules.tests &&
                  Op::kRules.conditions == 0 && std::is_same_v<L, float>) {
      set(Access::kVectorsByCycle, MapCycles<Op, T>);
    }
    set(Access::kPacks, MapPacks<Sheet, L, kPackElements>);
    if constexpr (std::is_same_v<L, float> && Op::kInputs > 1) {
      set(Access::kFlat, MapFlat<Sheet, L>);
    }
    set(Access::kTiles, MapTiles<Sheet, L>);
    set(Access::kElements, MapPacks<Sheet, L, 1>);
    if constexpr (Op::kOutputs == 1 && kNeeds<Sheet>.inputs < kStripSlots) {
      set(Access::kStrips, MapStrips<Sheet, L>);
    }
  });
  return kernels;
}

template <int... kRow>
std::array<MapKernels, Sheet::kRows> TableOf(
    std::integer_sequence<int, kRow...>) {
  return {KernelsOf<Sheet::Row<kRow>>()...};
}

}  // namespace
}  // namespace cuda

namespace compiled {
const Compiled* GEMOPS_ENTRY(int row) {
  static const auto kTable = cuda::TableOf(lanes::Sheet::EachRow());
  return &kTable[row];
}
}  // namespace compiled
}  // namespace gemops
