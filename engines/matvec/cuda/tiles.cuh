// The matvec kernel. A block takes every gridDim.x-th tile of outputs. Its
// warps share a tile's inputs, and their sums meet in shared memory, in a fixed
// order.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_TILES_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_TILES_CUH_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/engines/matvec/cuda/ring.cuh"
#include "gemops/engines/matvec/cuda/scalar_readers.cuh"
#include "gemops/engines/matvec/cuda/tensor_core_readers.cuh"

namespace gemops::matvec {

// Room for the input in shared memory, if Arguments::keeps_input.
using Kept = Matrix<std::byte>;

// What runs around the products. The compiler generates other such classes.
struct Unfused {
  // If this is not 0, there are so many products, all with the same number of
  // outputs. Their results are not stored, but passed to
  //   Epilogue(index, results)
  // where `index` is their position in [rows, outputs].
  static constexpr int kJoined = 0;

  // Returns the input. All of the block's threads call it.
  __device__ Input Prologue(const Arguments& args, const Kept& kept) const {
    if (!args.keeps_input) return args.input;
    const uint32_t bytes = args.inputs * kept.column_stride;
#pragma unroll 1
    for (int row = 0; row < args.rows; ++row) {
#pragma unroll 1
      for (uint32_t at = threadIdx.x * cuda::kVectorBytes; at < bytes;
           at += cuda::kThreads * cuda::kVectorBytes) {
        cuda::CopyAsyncOrZero(true, args.input.At(row, 0) + at,
                              kept.At(row, 0) + at);
      }
    }
    cuda::CommitCopies();
    cuda::AwaitCopies<0>();
    __syncthreads();
    return {kept.data, kept.row_stride, kept.column_stride};
  }
};

template <Layout kLayout, class T, int kRows>
__device__ __forceinline__ auto MakeReader(const Arguments& args) {
  constexpr bool kIsHalf = lanes::kIsHalf<T>;
  constexpr bool kHasShortcut = kIsBrain<T> && cuda::kHasPairFma;
  if constexpr (kLayout == Layout::kRows) {
    return std::conditional_t<kIsHalf, HalfRows<T, kRows>, FloatRows<kRows>>(
        args);
  } else if constexpr (kLayout == Layout::kColumns) {
    return std::conditional_t<kIsHalf, HalfColumns<T, kRows>,
                              FloatColumns<kRows>>(args);
  } else if constexpr (kLayout == Layout::kBytes) {
    return QuantizedRows<T, kRows, IntCodes<T, 8>, kHasShortcut>(args);
  } else if constexpr (kLayout == Layout::kFloat8) {
    return QuantizedRows<T, kRows, Float8Codes<T>>(args);
  } else if constexpr (kLayout == Layout::kNibbles) {
    return QuantizedRows<T, kRows, NibbleCodes<T>, kHasShortcut>(args);
  } else if constexpr (kLayout == Layout::kWideNibbles) {
    return QuantizedRows<T, kRows, IntCodes<T, 4>>(args);
  } else {
    return AnyWeights<T>(args);
  }
}

// One element of a tile, from the sums of [kWarps, rows].
template <class T>
__device__ __forceinline__ float Total(const TileRow* sums, int rows,
                                       const Product& product, uint32_t row,
                                       uint32_t output) {
  const float bias = product.bias.data != nullptr
                         ? cuda::LoadAs<float, T>(product.bias.At(row, output))
                         : 0;
  float total = 0;
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    total += sums[warp * rows + row][output % kTileOutputs];
  }
  return total + bias;
}

template <Layout kLayout, class T, int kRows, class Fusion>
__device__ __forceinline__ void MultiplyTiles(const Arguments& args,
                                              const Fusion& fusion) {
  static_assert(kMostRows * kTileOutputs <= cuda::kThreads);
  constexpr int kJoined = Fusion::kJoined;
  auto reader = MakeReader<kLayout, T, kRows>(args);
  using Stage = decltype(reader)::Stage;
  constexpr uint32_t kStepInputs = kWarps * kRuns * Stage::kRunInputs;
  const uint32_t steps =
      (static_cast<uint32_t>(args.inputs) - 1) / kStepInputs + 1;
  extern __shared__ __align__(cuda::kBankLineBytes) std::byte memory[];
  std::byte* const after_ring = memory + args.stages * kStageBytes;

  // Memory stays busy while this kernel waits for the one before it.
  Ring<Stage, kJoined> ring(args, steps, memory);
  Cursor<kJoined> at(args, steps);
  if (args.has_settled_weights) {
    ring.Fill();
  } else {
    ring.Prefetch();
  }
  cuda::AwaitPriorKernel();
  if (!args.has_settled_weights) ring.Fill();
  if constexpr (Stage::kHasScales) reader.Fetch({}, at);
  const Input input = fusion.Prologue(
      args, {after_ring + SumBytes(args.rows),
             KeptRowStride(args.inputs * sizeof(T)), sizeof(T)});
  if constexpr (!Stage::kHasScales) reader.Fetch(input, at);

  // The sums take two buffers in turn, so a tile needs only one barrier.
  int buffer = 0;
  float results[kJoined + 1];
  while (!at.is_done()) {
    const Product& product = at.product();
    const int index = at.index();
    const uint32_t output = at.first_output() + threadIdx.x % kTileOutputs;
    do {
      const uint32_t step = at.step();
      reader.Take(ring.Await(), step);
      ring.Refill();
      at.Advance();
      reader.Fetch(input, at);
      reader.Add(input, step);
    } while (at.step() != 0);

    buffer ^= 1;
    auto* const sums =
        reinterpret_cast<TileRow*>(after_ring) + buffer * kWarps * args.rows;
    reader.Spill(sums + Warp() * args.rows);
    __syncthreads();
    const uint32_t row = threadIdx.x / kTileOutputs;
    if (row >= args.rows || output >= product.outputs) continue;
    const float total = Total<T>(sums, args.rows, product, row, output);
    if constexpr (kJoined == 0) {
      cuda::StoreAs<T>(total, product.out.At(row, output));
    } else {
#pragma unroll
      for (int i = 0; i < kJoined; ++i) {
        if (i == index) results[i] = total;
      }
      if (index == kJoined - 1) {
        fusion.Epilogue(row * product.outputs + output, results);
      }
    }
  }
}

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_TILES_CUH_
