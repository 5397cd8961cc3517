// Transposes 1- and 2-byte elements a 32-bit word at a time. The interpreter
// moves each element singly, so it is bound by instructions, not by bandwidth.

#include <cstdint>

#include "gemops/engines/map/cuda/transpose.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(kThreads)
    Transpose(const __grid_constant__ TransposeArguments args) {
  constexpr int kSide = kTurnedSideBytes / sizeof(T);
  constexpr int kWidth = kPerVector<T>;
  constexpr int kPerWord = 4 / sizeof(T);
  constexpr int kWords = kTurnedSideBytes / 4;
  constexpr int kVectors = kTurnedSideBytes / kVectorBytes;
  constexpr int kPerThread = kSide * kVectors / kThreads;
  static_assert(kPerThread == kPerWord && kWords * kVectors == kThreads);
  // Each column's vectors are swizzled by an XOR, so that neither the stores
  // nor the loads have bank conflicts.
  __shared__ uint4 square[kSide][kVectors];

  const uint32_t strip = args.squares_down.Divide(blockIdx.x);
  const uint32_t plane = args.squares_across.Divide(strip);
  const uint32_t top = (blockIdx.x - strip * args.squares_down.divisor) * kSide;
  const uint32_t left = (strip - plane * args.squares_across.divisor) * kSide;
  uint32_t origin[2][1];
  args.planes.Locate({plane}, origin);
  const uint32_t vector = threadIdx.x % kVectors;
  const uint32_t line = threadIdx.x / kVectors;
  AwaitPriorKernel();

  uint4 loaded[kPerThread];
  for (int n = 0; n < kPerThread; ++n) {
    const uint32_t column = min(left + n * kWords + line, args.columns - 1);
    const uint32_t row = min(top + vector * kWidth, args.rows - kWidth);
    loaded[n] = LoadPack<T, kWidth>(
        args.from + (origin[kSourceSlot][0] + column * args.from_column_stride +
                     row * uint32_t{sizeof(T)}));
  }
  for (int n = 0; n < kPerThread; ++n) {
    const uint32_t column = n * kWords + line;
    square[column][vector ^ (column / kWidth)] = loaded[n];
  }
  __syncthreads();

  // Reads one word from each of kWidth columns. Together they hold one output
  // vector for each of kPerWord rows.
  uint32_t words[kWidth];
  for (int e = 0; e < kWidth; ++e) {
    words[e] = reinterpret_cast<const uint32_t*>(
        &square[vector * kWidth + e][(line / 4) ^ vector])[line % 4];
  }
  const uint32_t column = left + vector * kWidth;
#pragma unroll
  for (int n = 0; n < kPerWord; ++n) {
    const uint32_t row = top + line * kPerWord + n;
    if (row >= args.rows || column >= args.columns) return;
    StorePack(
        PackBits<T, kWidth>([&](int e) { return BitsAt<T>(words[e], n); }),
        args.to + (origin[kResultSlot][0] + row * args.to_row_stride +
                   column * uint32_t{sizeof(T)}));
  }
}

}  // namespace

const void* TransposeKernel(int element_bytes) {
  return reinterpret_cast<const void*>(element_bytes == 1 ? Transpose<uint8_t>
                                                          : Transpose<int16_t>);
}

}  // namespace gemops::cuda
