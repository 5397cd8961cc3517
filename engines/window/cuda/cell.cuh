// A thread's share of the result, for the kernels that do arithmetic.

#ifndef GEMOPS_ENGINES_WINDOW_CUDA_CELL_CUH_
#define GEMOPS_ENGINES_WINDOW_CUDA_CELL_CUH_

#include <cstdint>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/window/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::window {

// Column `x` of rows [top, bottom): kWidth channels, in kPlanes planes at a
// time.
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
      : work_(args.work), plane_step_(args.plane_step) {
    uint32_t rest = blockIdx.x * cuda::kThreads + threadIdx.x;
    const bool is_idle = rest >= args.threads;
    channel_ = args.channels.TakeDigit(rest) * kWidth;
    x = static_cast<int>(args.columns.TakeDigit(rest));
    top = static_cast<int>(args.bands.TakeDigit(rest)) * args.band;
    bottom = is_idle ? top : min(top + args.band, work_.ResultSize(work_.rows));
    first_plane_ = rest;
    plane_ = rest;
  }

  // Calls `run` for each batch of the thread's planes, which Load() and Store()
  // then use.
  template <class Function>
  __device__ __forceinline__ void ForEachBatch(Function run) {
    plane_ = first_plane_;
#pragma unroll 1
    do {
      run();
      plane_ += kPlanes * plane_step_;
    } while (plane_ < static_cast<uint32_t>(work_.planes));
  }

  // Reads a tensor that has the source's sizes. A plane past the last is zeros.
  template <class T>
  __device__ __forceinline__ Pixel<T> Load(const void* data, int row,
                                           int column) const {
    const uint32_t at =
        (row * work_.SourceSize(work_.columns) + column) * work_.channels +
        channel_;
    const auto size = static_cast<uint32_t>(work_.source_plane());
    const T* from =
        static_cast<const T*>(data) + (uint64_t{plane_} * size + at);
    Pixel<T> pixel = {};
#pragma unroll
    for (int p = 0; p < kPlanes; ++p, from += uint64_t{plane_step_} * size) {
      if (HasPlane(p)) {
        pixel.packs[p] =
            cuda::LoadPack<T, kWidth>(reinterpret_cast<const std::byte*>(from));
      }
    }
    return pixel;
  }

  // Writes row `y` of the cell, in a tensor that has the result's sizes.
  template <class T>
  __device__ __forceinline__ void Store(void* data, int y,
                                        const Pixel<T>& pixel) const {
    const uint32_t at =
        (y * work_.ResultSize(work_.columns) + x) * work_.channels + channel_;
    const auto size = static_cast<uint32_t>(work_.result_plane());
    T* to = static_cast<T*>(data) + (uint64_t{plane_} * size + at);
#pragma unroll
    for (int p = 0; p < kPlanes; ++p, to += uint64_t{plane_step_} * size) {
      if (HasPlane(p)) {
        cuda::StorePack(pixel.packs[p], reinterpret_cast<std::byte*>(to));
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
  __device__ __forceinline__ bool HasPlane(int p) const {
    return p == 0 ||
           plane_ + p * plane_step_ < static_cast<uint32_t>(work_.planes);
  }

  const Work& work_;
  const uint32_t plane_step_;
  uint32_t channel_;
  uint32_t first_plane_;
  uint32_t plane_;
};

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
