// A thread's share of the result, for the kernels that do arithmetic.

#ifndef GEMOPS_ENGINES_WINDOW_CUDA_CELL_CUH_
#define GEMOPS_ENGINES_WINDOW_CUDA_CELL_CUH_

#include <cstdint>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/window/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::window {

// Column `x` of rows [top, bottom): kWidth channels, in each of kPlanes planes.
template <int kWidth, int kPlanes>
class Cell {
 public:
  static constexpr int kCount = kWidth * kPlanes;

  // One pixel's elements, as they were loaded.
  template <class T>
  struct Pixel {
    template <class L>
    __device__ __forceinline__ L At(int e) const {
      return cuda::Decode<L, T>(packs[e / kWidth], e % kWidth);
    }

    cuda::Pack<T, kWidth> packs[kPlanes];
  };

  __device__ __forceinline__ explicit Cell(const Arguments& args)
      : work_(args.work) {
    uint32_t rest = blockIdx.x * cuda::kThreads + threadIdx.x;
    const bool is_idle = rest >= args.threads;
    const auto digit = [&](const cuda::Divider& base) {
      const uint32_t all = rest;
      rest = base.Divide(all);
      return all - rest * base.divisor;
    };
    channel_ = digit(args.channels) * kWidth;
    x = static_cast<int>(digit(args.columns));
    top = static_cast<int>(digit(args.bands)) * args.band;
    bottom = is_idle ? top : min(top + args.band, work_.ResultSize(work_.rows));
    for (int p = 0; p < kPlanes; ++p) {
      const uint32_t plane = rest + p * args.plane_step;
      has_plane_[p] = p == 0 || plane < work_.planes;
      // A plane past the last reads the first again, and stores nothing.
      planes_[p] = has_plane_[p] ? plane : rest;
    }
  }

  // Reads a tensor that has the source's sizes.
  template <class T>
  __device__ __forceinline__ Pixel<T> Load(const void* data, int row,
                                           int column) const {
    const uint32_t at =
        (row * work_.SourceSize(work_.columns) + column) * work_.channels +
        channel_;
    const auto plane = static_cast<uint32_t>(work_.source_plane());
    Pixel<T> pixel;
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) {
      const T* const first =
          static_cast<const T*>(data) + uint64_t{planes_[p]} * plane;
      pixel.packs[p] = cuda::LoadPack<T, kWidth>(
          reinterpret_cast<const std::byte*>(first + at));
    }
    return pixel;
  }

  // Writes row `y` of the cell, in a tensor that has the result's sizes.
  template <class T>
  __device__ __forceinline__ void Store(void* data, int y,
                                        const Pixel<T>& pixel) const {
    const uint32_t at =
        (y * work_.ResultSize(work_.columns) + x) * work_.channels + channel_;
    const auto plane = static_cast<uint32_t>(work_.result_plane());
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) {
      T* const first = static_cast<T*>(data) + uint64_t{planes_[p]} * plane;
      if (has_plane_[p]) {
        cuda::StorePack(pixel.packs[p],
                        reinterpret_cast<std::byte*>(first + at));
      }
    }
  }

  // The same, for numbers that it converts to T.
  template <class T, class L>
  __device__ __forceinline__ void Store(void* data, int y,
                                        const L (&values)[kCount]) const {
    Pixel<T> pixel;
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) {
      pixel.packs[p] = cuda::Encode<T, kWidth>(values + p * kWidth);
    }
    Store<T>(data, y, pixel);
  }

  int x;
  int top;
  int bottom;

 private:
  const Work& work_;
  uint32_t channel_;
  uint32_t planes_[kPlanes];
  bool has_plane_[kPlanes];
};

// Calls `visit(load(row, column), row, column)` for each tap, in row-major
// order. To keep loads in flight, it first loads up to kColumns taps of a row,
// and of kRows rows if no row has more.
template <int kRows, int kColumns, class Load, class Visit>
__device__ __forceinline__ void ForEachTap(const Taps& rows,
                                           const Taps& columns, Load load,
                                           Visit visit) {
  const int at_once = columns.count <= kColumns ? kRows : 1;
#pragma unroll 1
  for (int top = 0; top < rows.count; top += at_once) {
    const int height = min(at_once, rows.count - top);
#pragma unroll 1
    for (int left = 0; left < columns.count; left += kColumns) {
      const auto is_tap = [&](int j, int i) {
        return (j == 0 || j < height) && (i == 0 || left + i < columns.count);
      };
      decltype(load(0, 0)) loaded[kRows][kColumns];
#pragma unroll
      for (int j = 0; j < kRows; ++j) {
#pragma unroll
        for (int i = 0; i < kColumns; ++i) {
          if (is_tap(j, i))
            loaded[j][i] = load(rows[top + j], columns[left + i]);
        }
      }
#pragma unroll
      for (int j = 0; j < kRows; ++j) {
#pragma unroll
        for (int i = 0; i < kColumns; ++i) {
          if (is_tap(j, i))
            visit(loaded[j][i], rows[top + j], columns[left + i]);
        }
      }
    }
  }
}

// `Kernel::Of<T, kWidth, kPlanes>()` for a float dtype and a walk. Widest is
// the type of which kVector takes 16 bytes, if that is not T.
template <class Kernel, class Widest = void>
WindowKernel KernelOf(DType dtype, Walk walk) {
  WindowKernel kernel = {};
  const auto choose = [&]<class T, int kWidth, int kPlanes>() {
    kernel = {Kernel::template Of<T, kWidth, kPlanes>(), kWidth, kPlanes};
  };
  ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int) {
    if (DTypeOf<T>() != dtype) return;
    constexpr int kPlanes = 4;
    if (walk == Walk::kSingle) {
      choose.template operator()<T, 1, 1>();
    } else if (walk == Walk::kPlanes) {
      choose.template operator()<T, 1, kPlanes>();
    } else if constexpr (std::is_void_v<Widest>) {
      choose.template operator()<T, cuda::kPerVector<T>, 1>();
    } else {
      choose.template operator()<T, cuda::kPerVector<Widest>, kPlanes>();
    }
  });
  return kernel;
}

}  // namespace gemops::window

#endif  // GEMOPS_ENGINES_WINDOW_CUDA_CELL_CUH_
