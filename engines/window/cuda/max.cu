// Max pooling and its gradient.

#include <cstdint>
#include <limits>

#include "gemops/engines/window/cuda/cell.cuh"

namespace gemops::window {
namespace {

using cuda::kThreads;

// The greatest values so far, and with kIndices where they were.
template <class T, class Own, bool kIndices>
struct Maxima {
  using F = cuda::Register<T>;

  __device__ __forceinline__ explicit Maxima(int first_index) {
    for (int e = 0; e < Own::kCount; ++e) {
      values[e] = -std::numeric_limits<F>::infinity();
      indices[e] = first_index;
    }
  }

  __device__ __forceinline__ void Meet(
      const typename Own::template Pixel<T>& pixel, int index) {
#pragma unroll
    for (int e = 0; e < Own::kCount; ++e) {
      const F value = pixel.template At<F>(e);
      const bool wins = value > values[e] || lanes::IsNaN(value);
      values[e] = wins ? value : values[e];
      indices[e] = wins ? index : indices[e];
    }
  }

  __device__ __forceinline__ void Store(const Own& cell, const Work& work,
                                        int y) const {
    cell.template Store<T>(work.result, y, values);
    if (kIndices) cell.template Store<int64_t>(work.indices, y, indices);
  }

  F values[Own::kCount];
  int indices[Own::kCount];
};

// The same for a vector of halves without indices, which it compares in pairs.
template <class T>
  requires lanes::kIsHalf<T>
struct Maxima<T, Cell<8, 1>, false> {
  using Pair =
      std::conditional_t<std::is_same_v<T, Float16>, __half2, __nv_bfloat162>;
  using Raw = std::conditional_t<std::is_same_v<T, Float16>, __half2_raw,
                                 __nv_bfloat162_raw>;

  __device__ __forceinline__ explicit Maxima(int /*first_index*/) {
    const float least[] = {-INFINITY, -INFINITY};
    for (uint32_t& word : words) word = cuda::Encode<T, 2>(least);
  }

  __device__ __forceinline__ void Meet(const Cell<8, 1>::Pixel<T>& pixel,
                                       int /*index*/) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint32_t word = cuda::BitsAt<uint32_t>(pixel.packs[0], i);
      const Pair pair = cuda::BitCast<Raw>(word);
      const uint32_t wins =
          __hgt2_mask(pair, Pair(cuda::BitCast<Raw>(words[i]))) |
          __hneu2_mask(pair, pair);
      words[i] = (word & wins) | (words[i] & ~wins);
    }
  }

  __device__ __forceinline__ void Store(const Cell<8, 1>& cell,
                                        const Work& work, int y) const {
    cell.Store<T>(
        work.result, y,
        Cell<8, 1>::Pixel<T>{{{words[0], words[1], words[2], words[3]}}});
  }

  uint32_t words[4];
};

// To keep loads in flight, a row's taps are loaded this many at a time. Its
// last tap fills up a batch, since meeting that again changes nothing.
constexpr int kBatch = 3;

template <class T, int kWidth, int kPlanes, bool kIndices>
__global__ void __launch_bounds__(kThreads, cuda::ResidentBlocks(4))
    MaxPool(const __grid_constant__ Arguments args) {
  using Own = Cell<kWidth, kPlanes>;
  const Work& work = args.work;
  Own cell(args);
  const Taps columns = FixedWindow(work.columns, cell.x);
  const int width = work.columns.input;
  cuda::AwaitPriorKernel();
#pragma unroll 1
  for (int y = cell.top; y < cell.bottom; ++y) {
    const Taps rows = FixedWindow(work.rows, y);
    cell.ForEachBatch([&] {
      Maxima<T, Own, kIndices> maxima(rows.first * width + columns.first);
#pragma unroll 1
      for (int j = 0; j < rows.count; ++j) {
#pragma unroll 1
        for (int left = 0; left < columns.count; left += kBatch) {
          const auto column = [&](int i) {
            return columns[min(left + i, columns.count - 1)];
          };
          typename Own::template Pixel<T> pixels[kBatch];
#pragma unroll
          for (int i = 0; i < kBatch; ++i) {
            pixels[i] = cell.template Load<T>(work.source, rows[j], column(i));
          }
#pragma unroll
          for (int i = 0; i < kBatch; ++i) {
            maxima.Meet(pixels[i], rows[j] * width + column(i));
          }
        }
      }
      maxima.Store(cell, work, y);
    });
  }
}

template <class T, int kWidth, int kPlanes>
__global__ void __launch_bounds__(kThreads)
    MaxPoolGradient(const __grid_constant__ Arguments args) {
  using Own = Cell<kWidth, kPlanes>;
  using F = cuda::Register<T>;
  const Work& work = args.work;
  Own cell(args);
  const Taps columns = FixedReaders(work.columns, cell.x);
  cuda::AwaitPriorKernel();
#pragma unroll 1
  for (int y = cell.top; y < cell.bottom; ++y) {
    const Taps rows = FixedReaders(work.rows, y);
    const int own = y * work.columns.input + cell.x;
    cell.ForEachBatch([&] {
      F totals[Own::kCount] = {};
#pragma unroll 1
      for (int row = rows.first; row < rows.first + rows.count; ++row) {
#pragma unroll 1
        for (int i = 0; i < columns.count; ++i) {
          const int column = columns.first + i;
          const auto grads = cell.template Load<T>(work.source, row, column);
          const auto indices =
              cell.template Load<int64_t>(work.indices, row, column);
#pragma unroll
          for (int e = 0; e < Own::kCount; ++e) {
            if (indices.template At<int64_t>(e) == own) {
              totals[e] += grads.template At<F>(e);
            }
          }
        }
      }
      cell.template Store<T>(work.result, y, totals);
    });
  }
}

template <bool kIndices>
struct Forward {
  template <class T, int kWidth, int kPlanes>
  static const void* Of() {
    return reinterpret_cast<const void*>(MaxPool<T, kWidth, kPlanes, kIndices>);
  }
};

struct Backward {
  template <class T, int kWidth, int kPlanes>
  static const void* Of() {
    return reinterpret_cast<const void*>(MaxPoolGradient<T, kWidth, kPlanes>);
  }
};

}  // namespace

WindowKernel MaxKernel(DType dtype, Walk walk, bool has_indices) {
  return has_indices ? KernelOf<Forward<true>, int64_t>(dtype, walk)
                     : KernelOf<Forward<false>>(dtype, walk);
}

WindowKernel MaxGradientKernel(DType dtype, Walk walk) {
  return KernelOf<Backward, int64_t>(dtype, walk);
}

}  // namespace gemops::window
