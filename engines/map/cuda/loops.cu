// The CUDA kernels of one op group; see engines/map/op_group.h.

#include <array>
#include <type_traits>

#include "gemops/engines/map/cuda/cycles.cuh"
#include "gemops/engines/map/cuda/interpreter.cuh"
#include "gemops/engines/map/cuda/strips.cuh"
#include "gemops/engines/map/cuda/vectors.cuh"
#include "gemops/engines/map/op_group.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/engines/map/op_group-inl.h"
}  // namespace
}  // namespace lanes

namespace cuda {
namespace {

using lanes::OpGroup;

// Masks, pixels and quantized values get vector kernels too, since the
// interpreter's threads keep too few of their bytes in flight.
constexpr bool HasVectors(const MapRules& rules, DType dtype) {
  return rules.tuned.Has(dtype) ||
         (!rules.heavy && rules.tuned.bits != 0 && SizeOf(dtype) == 1);
}

template <class Op>
MapKernels KernelsOf() {
  MapKernels kernels = {{&kMapEngine},
                        {},
                        Op::kIndex,
                        Op::kRules.conditions,
                        Op::kRules.tests,
                        kNeeds<OpGroup>.outputs,
                        kNeeds<OpGroup>.inputs};
  ForEachDTypeIn<Op::kRules.dtypes>([&]<class T>(T, int index) {
    using L = Register<T>;
    const auto set = [&](Access access, auto* kernel) {
      kernels.by_dtype[index][static_cast<int>(access)] =
          reinterpret_cast<const void*>(kernel);
    };
    if constexpr (Op::kOutputs == 1 && HasVectors(Op::kRules, DTypeOf<T>())) {
      set(Access::kVectors, MapVectors<Op, T, false>);
      set(Access::kVectorsBySingle, MapVectors<Op, T, (Op::kInputs > 1)>);
    }
    if constexpr (Op::kRules.tuned.bits == kAnyDType.bits && Op::kInputs == 2 &&
                  Op::kOutputs == 1 && !Op::kRules.tests &&
                  Op::kRules.conditions == 0 && std::is_same_v<L, float>) {
      set(Access::kVectorsByCycle, MapCycles<Op, T>);
    }
    set(Access::kPacks, MapPacks<OpGroup, L, kPackElements>);
    if constexpr (std::is_same_v<L, float> && Op::kInputs > 1) {
      set(Access::kFlat, MapFlat<OpGroup, L>);
    }
    set(Access::kTiles, MapTiles<OpGroup, L>);
    set(Access::kElements, MapPacks<OpGroup, L, 1>);
    if constexpr (Op::kOutputs == 1 && kNeeds<OpGroup>.inputs < kStripSlots) {
      set(Access::kStrips, MapStrips<OpGroup, L>);
    }
  });
  return kernels;
}

template <int... kIndex>
std::array<MapKernels, OpGroup::kCount> TableOf(
    std::integer_sequence<int, kIndex...>) {
  return {KernelsOf<OpGroup::Functor<kIndex>>()...};
}

}  // namespace
}  // namespace cuda

namespace compiled {
const Compiled* GEMOPS_ENTRY(int index) {
  static const auto kTable = cuda::TableOf(lanes::OpGroup::EachIndex());
  return &kTable[index];
}
}  // namespace compiled
}  // namespace gemops
