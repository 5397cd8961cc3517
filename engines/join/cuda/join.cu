// Joins matrices. Every thread stores whole, aligned vectors of the output and
// fetches their elements from wherever they are, so that no input's size or
// alignment can unbalance the blocks or split a store.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/engines/join/cuda/join.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {
namespace {

// Returns the piece that holds `column`, by binary search. Pieces tend to have
// equal widths, so the first probe assumes that they do.
__device__ __forceinline__ uint32_t FindPiece(const JoinShape& shape,
                                              const JoinPiece* pieces,
                                              uint32_t column) {
  uint32_t low = 0;
  uint32_t high = shape.pieces - 1;
  uint32_t probe = min(
      static_cast<uint32_t>((column + 0.5F) * shape.pieces_per_column), high);
  while (low < high) {
    if (column >= pieces[probe].end) {
      low = probe + 1;
    } else if (probe > low && column < pieces[probe - 1].end) {
      high = probe - 1;
    } else {
      return probe;
    }
    probe = (low + high) / 2;
  }
  return low;
}

__device__ __forceinline__ const std::byte* Address(const JoinPiece& piece,
                                                    uint32_t row,
                                                    uint32_t column) {
  const uintptr_t address = piece.origin + row * piece.row_stride +
                            uint64_t{column} * piece.column_stride;
  const auto* pointer = reinterpret_cast<const std::byte*>(address);
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

// Loads N consecutive elements of a piece, converted to T.
template <class T, bool kConverts, int N>
__device__ __forceinline__ Pack<T, N> Fetch(const JoinPiece& piece,
                                            const std::byte* from) {
  const auto fetch = [&]<class Source>(Source) {
    constexpr int kBytes = sizeof(Source) * N;
    const auto convert = [](auto bits_at) {
      if constexpr (std::is_same_v<Source, T>) {
        return PackBits<T, N>(bits_at);
      } else {
        Register<Source> values[N];
        for (int e = 0; e < N; ++e) {
          values[e] = Decode<Register<Source>, Source>(bits_at(e));
        }
        return Encode<T, N>(values);
      }
    };
    if constexpr (N > 1 && kBytes <= 2 * kVectorBytes) {
      if (piece.column_stride == sizeof(Source) &&
          reinterpret_cast<uintptr_t>(from) % min(kBytes, kVectorBytes) == 0) {
        const auto pack = LoadPack<Source, N>(from);
        if constexpr (std::is_same_v<Source, T>) return pack;
        return convert([&](int e) { return BitsAt<Source>(pack, e); });
      }
    }
    if constexpr (N > 1 && std::is_same_v<Source, T>) {
      if (piece.column_stride == sizeof(T)) {
        return LoadMisalignedVector<T>(from);
      }
    }
    return convert([&](int e) {
      return BitsAt<Source>(LoadPack<Source, 1>(from + e * piece.column_stride),
                            0);
    });
  };
  if constexpr (kConverts) {
    return VisitDType(static_cast<DType>(piece.dtype), fetch);
  } else {
    return fetch(T{});
  }
}

// Not inlined, since the unrolled loop for a vector that spans pieces would
// repeat this code for each element.
template <class T>
__device__ __noinline__ Pack<T, 1> ConvertOne(JoinPiece piece,
                                              const std::byte* from) {
  return Fetch<T, true, 1>(piece, from);
}

// Where a vector of the output starts.
struct Place {
  uint32_t absent;  // How many of its elements lie before the output.
  uint32_t first;   // The flat index of the element after those.
  uint32_t row;
  uint32_t column;
  uint32_t piece;
};

template <class T, bool kConverts, int kCapacity>
__global__ void __launch_bounds__(kThreads)
    JoinPieces(const __grid_constant__ JoinArguments<kCapacity> args) {
  constexpr int kWidth = kPerVector<T>;
  const JoinShape& shape = args.shape;

  // Kernel arguments are slow to read when a warp's threads read different
  // addresses, so a small table is copied to shared memory.
  const JoinPiece* pieces = args.pieces;
  if constexpr (kCapacity <= kNearCapacity) {
    __shared__ JoinPiece near[kCapacity];
    if (threadIdx.x < shape.pieces) {
      near[threadIdx.x] = args.pieces[threadIdx.x];
    }
    __syncthreads();
    pieces = near;
  }

  Place places[kJoinVectors];
#pragma unroll
  for (int n = 0; n < kJoinVectors; ++n) {
    auto& [absent, first, row, column, index] = places[n];
    const uint32_t vector =
        (blockIdx.x * kJoinVectors + n) * kThreads + threadIdx.x;
    absent = vector == 0 ? shape.skip : 0;
    first = vector * kWidth - shape.skip + absent;
    row = shape.period.Divide(first);
    column = first - row * shape.period.divisor;
    index = FindPiece(shape, pieces, column);
    if (n > 0 && shape.gathers && first < shape.elements) {
      Prefetch(Address(pieces[index], row, column));
    }
  }
  AwaitPriorKernel();

  uint4 vectors[kJoinVectors];
  std::byte* targets[kJoinVectors];
  uint32_t present[kJoinVectors];  // A bit for each element.
  constexpr uint32_t kWhole = (1U << kWidth) - 1;
#pragma unroll
  for (int n = 0; n < kJoinVectors; ++n) {
    auto [absent, first, row, column, index] = places[n];
    present[n] = 0;
    if (first >= shape.elements) continue;
    targets[n] = shape.out + row * shape.row_stride +
                 (int64_t{column} - absent) * int64_t{sizeof(T)};
    JoinPiece piece = pieces[index];

    if (absent == 0 && column + kWidth <= piece.end) {
      vectors[n] =
          Fetch<T, kConverts, kWidth>(piece, Address(piece, row, column));
      present[n] = kWhole;
      continue;
    }
    // The vector spans pieces, or an edge of the output.
    const uint32_t limit =
        absent + (shape.period.divisor == shape.width ? shape.elements - first
                                                      : shape.width - column);
    Pack<T, 1> elements[kWidth] = {};
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      if (e < absent || e >= limit) continue;
      if (column == piece.end) {
        if (++index == shape.pieces) {
          index = column = 0;
          ++row;
        }
        piece = pieces[index];
      }
      const std::byte* from = Address(piece, row, column++);
      if constexpr (kConverts) {
        elements[e] = ConvertOne<T>(piece, from);
      } else {
        elements[e] = LoadPack<T, 1>(from);
      }
      present[n] |= 1U << e;
    }
    vectors[n] =
        PackBits<T, kWidth>([&](int e) { return BitsAt<T>(elements[e], 0); });
  }

#pragma unroll
  for (int n = 0; n < kJoinVectors; ++n) {
    if (present[n] == 0) continue;
    if (present[n] == kWhole &&
        reinterpret_cast<uintptr_t>(targets[n]) % kVectorBytes == 0) {
      *reinterpret_cast<uint4*>(targets[n]) = vectors[n];
      continue;
    }
    for (int e = 0; e < kWidth; ++e) {
      if (present[n] >> e & 1) {
        StorePack(BitsAt<T>(vectors[n], e), targets[n] + e * sizeof(T));
      }
    }
  }
}

}  // namespace

const void* JoinKernel(DType dtype, bool converts, int pieces) {
  return VisitDType(dtype, [&]<class T>(T) {
    using Bits = lanes::BitsOf<T>;
    const auto erased = [](auto* kernel) {
      return reinterpret_cast<const void*>(kernel);
    };
    if (converts) return erased(JoinPieces<T, true, kNearCapacity>);
    if (pieces <= kJoinCapacities[0]) {
      return erased(JoinPieces<Bits, false, kJoinCapacities[0]>);
    }
    if (pieces <= kJoinCapacities[1]) {
      return erased(JoinPieces<Bits, false, kJoinCapacities[1]>);
    }
    return erased(JoinPieces<Bits, false, kJoinCapacities[2]>);
  });
}

}  // namespace gemops::cuda
