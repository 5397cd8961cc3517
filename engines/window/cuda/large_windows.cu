// Average pooling whose windows are too large, or too few, for one thread each.
// A group of threads shares a window's taps, and then adds up its sums.

#include <cstdint>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/window/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::window {
namespace {

using cuda::kWarp;

// The loads that a thread keeps in flight.
constexpr int kBatch = 8;

// Adds up the sums of the threads that have one group and one channel. The
// first of them gets the total.
template <class F>
__device__ __forceinline__ F TotalOfGroup(F sum, int across, int threads) {
  for (int step = across; step < min(threads, kWarp); step *= 2) {
    sum += cuda::ShuffleXor(sum, step);
  }
  if (threads <= kWarp) return sum;
  __shared__ F of_warps[kMostSharingThreads];
  of_warps[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x % threads < across) {
    for (int i = kWarp; i < threads; i += kWarp) {
      sum += of_warps[threadIdx.x + i];
    }
  }
  return sum;
}

template <class T>
__global__ void __launch_bounds__(kMostSharingThreads)
    AverageLargeWindows(const __grid_constant__ SharingArguments args) {
  using F = cuda::Register<T>;
  const Work& work = args.work;
  __builtin_assume(work.averages());
  const int across = 1 << args.across_shift;
  const int shares = 1 << args.share_shift;
  const uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int share = (thread >> args.across_shift) & (shares - 1);
  uint32_t rest = thread >> (args.across_shift + args.share_shift);
  const int channel =
      args.channel_groups.TakeDigit(rest) * across + (thread & (across - 1));
  const int x = args.columns.TakeDigit(rest);
  const int y = args.rows.TakeDigit(rest);
  const bool exists = rest < work.planes && channel < work.channels;

  const Taps rows = ForwardTaps<F>(work.method, work.rows, y);
  const Taps columns = ForwardTaps<F>(work.method, work.columns, x);
  const T* const corner =
      reinterpret_cast<const T*>(work.source) + rest * work.source_plane() +
      (rows.first * work.columns.input + columns.first) * work.channels +
      channel;
  // The thread's taps lie `shares` apart in row-major order.
  const int width = max(columns.count, 1);
  const int height = exists && columns.count > 0 ? rows.count : 0;
  const int down = shares / width;
  const int right = shares % width;
  int row = share / width;
  int column = share % width;
  cuda::AwaitPriorKernel();

  F sum = 0;
  while (row < height) {
    cuda::Pack<T, 1> loaded[kBatch] = {};
#pragma unroll
    for (auto& pack : loaded) {
      if (row < height) {
        pack = cuda::LoadPack<T, 1>(reinterpret_cast<const std::byte*>(
            corner + (row * work.columns.input + column) * work.channels));
      }
      row += down;
      column += right;
      if (column >= width) {
        column -= width;
        ++row;
      }
    }
    F batch = 0;
    for (const auto& pack : loaded) batch += cuda::Decode<F, T>(pack, 0);
    sum += batch;
  }
  sum = TotalOfGroup(sum, across, across * shares);
  if (!exists || share != 0) return;
  const F divisor = work.DivisorOf<F>(Divisor(work.method, work.rows, y),
                                      Divisor(work.method, work.columns, x));
  const int64_t at = rest * work.result_plane() +
                     (y * work.columns.output + x) * work.channels + channel;
  cuda::StoreAs<T>(sum / divisor, work.result + at * sizeof(T));
}

}  // namespace

const void* LargeWindowKernel(DType dtype) {
  const void* kernel = nullptr;
  ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int) {
    if (DTypeOf<T>() != dtype) return;
    kernel = reinterpret_cast<const void*>(AverageLargeWindows<T>);
  });
  return kernel;
}

}  // namespace gemops::window
