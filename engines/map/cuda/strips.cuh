// The interpreter's kernel for a list of dense runs: one op on many tensors.

#ifndef GEMOPS_ENGINES_MAP_CUDA_STRIPS_CUH_
#define GEMOPS_ENGINES_MAP_CUDA_STRIPS_CUH_

#include <cstdint>

#include "gemops/engines/map/cuda/interpreter.cuh"

namespace gemops::cuda {

// This thread's packs of kWidth elements, in a block of `count` elements.
template <int kWidth, int kElements>
struct StripThread {
  static constexpr int kPacks = kElements / kWidth;

  __device__ explicit StripThread(uint32_t count) {
    for (int n = 0; n < kPacks; ++n) {
      const uint32_t index = (n * kThreads + threadIdx.x) * kWidth;
      wanted[n] = kWidth > 1 || index < count;
      indices[n] = wanted[n] ? index : 0;
    }
  }

  __device__ void Locate(uint32_t stride, uint32_t (&offsets)[kPacks]) const {
    for (int n = 0; n < kPacks; ++n) offsets[n] = indices[n] * stride;
  }

  uint32_t indices[kPacks];
  bool wanted[kPacks];
};

template <class OpGroup, class L>
__global__ void __launch_bounds__(kThreads)
    MapStrips(const __grid_constant__ StripArguments args) {
  constexpr Needs kGroup = kNeeds<OpGroup>;
  constexpr int kElements = ElementsPerThread(sizeof(L));
  constexpr int64_t kPerBlock = kThreads * kElements;
  uint32_t block = 0;
  const Strip& strip = args.strips.Find(block);
  const int64_t first = block * kPerBlock;
  const auto count = static_cast<uint32_t>(min(strip.count - first, kPerBlock));

  // A full block with aligned operands moves packs. Any other block moves
  // single elements.
  bool by_packs = count == kPerBlock;
  Slot slots[1 + kGroup.inputs];
  uint32_t strides[1 + kGroup.inputs];
#pragma unroll
  for (int s = 0; s <= kGroup.inputs; ++s) {
    slots[s] = args.slots[s];
    slots[s].immediate = BitCast<Immediate>(strip.slots[s]);
    strides[s] =
        args.repeats[s]
            ? 0
            : VisitDType(slots[s].dtype, []<class T>(T) { return sizeof(T); });
    if (slots[s].data == nullptr) continue;
    slots[s].data = strip.slots[s].data + first * strides[s];
    const uint32_t misfit = (kPackElements * strides[s] - 1) % kVectorBytes;
    by_packs &= args.repeats[s] ||
                (reinterpret_cast<uintptr_t>(slots[s].data) & misfit) == 0;
  }
  MapSettings settings = args;
  for (int p = 0; p < kMaxParameters; ++p) {
    settings.parameters[p] = strip.parameters[p];
  }
  const StripThread<kPackElements, kElements> packs(count);
  const StripThread<1, kElements> elements(count);
  AwaitPriorKernel();

  L inputs[kGroup.inputs][kElements];
  const auto load = [&]<int kWidth>(const StripThread<kWidth, kElements>& own) {
#pragma unroll
    for (int s = kSourceSlot; s <= kGroup.inputs; ++s) {
      uint32_t offsets[kElements / kWidth];
      own.Locate(strides[s], offsets);
      LoadInput<kWidth>(slots[s], args.repeats[s], offsets, inputs[s - 1]);
    }
  };
  by_packs ? load(packs) : load(elements);

  L results[kGroup.outputs][kElements];
  Step<OpGroup, 1>(settings, inputs, elements.wanted, results);

  const auto store =
      [&]<int kWidth>(const StripThread<kWidth, kElements>& own) {
        uint32_t offsets[kElements / kWidth];
        own.Locate(strides[kResultSlot], offsets);
        StoreOutput<kGroup.casts_down, kWidth>(slots[kResultSlot], args.dtype,
                                               offsets, own.wanted, results[0]);
      };
  by_packs ? store(packs) : store(elements);
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_MAP_CUDA_STRIPS_CUH_
