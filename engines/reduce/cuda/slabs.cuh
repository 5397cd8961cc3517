// The kernel for a dense input that divides into small slabs, each holding all
// the elements of a few outputs: short rows, or small matrices whose columns
// are reduced. A block copies many slabs into shared memory, as aligned vectors
// whatever their size, and reduces them from there.

#ifndef GEMOPS_ENGINES_REDUCE_CUDA_SLABS_CUH_
#define GEMOPS_ENGINES_REDUCE_CUDA_SLABS_CUH_

#include <cuda_pipeline_primitives.h>

#include <cstddef>
#include <cstdint>

#include "gemops/engines/reduce/cuda/rows.cuh"

namespace gemops::cuda {

// The whole block copies `bytes` of `data` into shared memory. Returns the
// address of the copy.
template <class T>
__device__ __forceinline__ const std::byte* StageSlabs(const std::byte* data,
                                                       uint32_t bytes,
                                                       CachePolicy policy) {
  __shared__ uint4 vectors[kSlabTileBytes / kVectorBytes + 1];
  // The copy has the same offset from a 16-byte boundary as the input, so
  // aligned loads become aligned stores.
  const uint32_t skew = reinterpret_cast<uintptr_t>(data) % kVectorBytes;
  std::byte* tile = reinterpret_cast<std::byte*>(vectors) + skew;
  const uint32_t head = min(-skew % kVectorBytes, bytes);
  const uint32_t tail = bytes - (bytes - head) % kVectorBytes;
  AwaitPriorKernel();

  for (int i = 0; i < kSlabTileBytes; i += kThreads * kVectorBytes) {
    const uint32_t at = head + i + threadIdx.x * kVectorBytes;
    if (at < tail) policy.StartCopy(data + at, tile + at);
  }
  __pipeline_commit();
  uint32_t edge = threadIdx.x * sizeof(T);
  if (edge >= head) edge += tail - head;
  if (edge < bytes) StorePack(LoadPack<T, 1>(data + edge), tile + edge);
  __pipeline_wait_prior(0);
  __syncthreads();
  return tile;
}

// Reduces rows of a few elements straight into a dense output, since the
// general WriteOutput would cost more than reducing such a row.
template <class Op, class T>
__device__ __forceinline__ void ReduceTinyRows(const Arguments& args,
                                               const std::byte* tile,
                                               uint32_t rows, std::byte* to) {
#pragma unroll 1
  for (uint32_t row = threadIdx.x; row < rows; row += kThreads) {
    const std::byte* data = tile + row * args.length * sizeof(T);
    RowAccumulator<Op, T, 1> accumulator;
#pragma unroll
    for (uint32_t i = 0; i < kTinyRow; ++i) {
      if (i < args.length)
        accumulator.Take(LoadPack<T, 1>(data + i * sizeof(T)), i);
    }
    accumulator.EndRound();
    StoreAs<T>(Finished(args, accumulator.Finish().value),
               to + row * sizeof(T));
  }
}

template <class Op, class T, int kWidth>
__global__ void __launch_bounds__(kThreads, ResidentBlocks(kResidentSlabBlocks))
    ReduceSlabs(const __grid_constant__ Arguments args) {
  const uint32_t columns = args.across.divisor;
  const uint32_t row_bytes = args.length * sizeof(T);
  const uint32_t first_output = blockIdx.x * args.outputs_per_block;
  const uint32_t outputs =
      min(args.outputs_per_block, args.outputs - first_output);
  const std::byte* tile = StageSlabs<T>(
      args.slots[kReduceInputSlot].data + uint64_t{first_output} * row_bytes,
      outputs * row_bytes, CachePolicy(args.evicts_first));

  if constexpr (kWidth == 1 && !Op::kFindsIndex && lanes::kIsFloating<T> &&
                std::is_floating_point_v<typename Reading<Op, T>::Total>) {
    if (args.are_tiny) {
      return ReduceTinyRows<Op, T>(
          args, tile, outputs,
          args.slots[kValuesSlot].data + uint64_t{first_output} * sizeof(T));
    }
  }
  const uint32_t shift = min(args.group_shift, uint32_t{kWarpShift});
  const uint32_t member = threadIdx.x & ((1U << shift) - 1);
  for (uint32_t top = 0; top < outputs; top += kThreads >> shift) {
    const uint32_t output = top + (threadIdx.x >> shift);
    const uint32_t length = output < outputs ? args.length : 0;
    const uint32_t column = output - args.across.Divide(output) * columns;
    const std::byte* data =
        tile + (output - column) * row_bytes + column * sizeof(T);
    RowAccumulator<Op, T, kWidth> accumulator;
    const uint32_t apart = kWidth << shift;
    const uint32_t items =
        (length + apart - 1 - member * kWidth) / kWidth >> shift;
#pragma unroll(kWidth > 1 ? 1 : 4)
    for (uint32_t n = 0; n < items; ++n) {
      const uint32_t i = member * kWidth + n * apart;
      accumulator.Take(LoadPack<T, kWidth>(data + i * (columns * sizeof(T))),
                       i);
    }
    accumulator.EndRound();
    const auto result = MergeGroup<Op>(accumulator.Finish(), shift);
    if (member == 0 && output < outputs) {
      WriteOutput<Op>(args, first_output + output, result.value, result.index);
    }
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_REDUCE_CUDA_SLABS_CUH_
