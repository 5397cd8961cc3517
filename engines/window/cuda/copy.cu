// Nearest upsampling and padding. A thread gathers the elements of one pack of
// the result, which may run on across rows, and stores it whole.

#include <algorithm>
#include <cstdint>

#include "gemops/engines/window/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::window {
namespace {

using cuda::kThreads;

// The planes that a thread loads at once. It goes on through any further ones.
constexpr int kPlanes = 4;

// `args.work` counts channels in elements of type Element.
template <class Element, int kWidth, bool kDoubles>
__global__ void __launch_bounds__(kThreads)
    Copy(const __grid_constant__ Arguments args) {
  const Work& work = args.work;
  const uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
  const uint32_t first_plane = args.packs.Divide(thread);
  const uint32_t first = (thread - first_plane * args.packs.divisor) * kWidth;
  uint32_t sources[kWidth];
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    const uint32_t pixel = args.channels.Divide(first + e);
    const uint32_t y = args.columns.Divide(pixel);
    const uint32_t x = pixel - y * args.columns.divisor;
    const uint32_t source =
        CopiedInput(work.method, work.rows, y) * work.columns.input +
        CopiedInput(work.method, work.columns, x);
    sources[e] = (source - pixel) * work.channels + first + e;
  }
  cuda::AwaitPriorKernel();
  if (thread >= args.threads) return;

  const auto planes = static_cast<uint32_t>(work.planes);
  const auto source_plane = static_cast<uint32_t>(work.source_plane());
  const auto result_plane = static_cast<uint32_t>(work.result_plane());
#pragma unroll 1
  for (uint64_t plane = first_plane; plane < planes;
       plane += uint64_t{kPlanes} * args.plane_step) {
    const auto plane_of = [&](int p) {
      return plane + uint64_t{args.plane_step} * p;
    };
    Element elements[kPlanes][kWidth];
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) {
      if (p > 0 && plane_of(p) >= planes) break;
      const auto* const from = reinterpret_cast<const Element*>(work.source) +
                               plane_of(p) * source_plane;
      if constexpr (kDoubles) {
        const auto half = cuda::LoadPack<Element, kWidth / 2>(
            reinterpret_cast<const std::byte*>(from + sources[0]));
#pragma unroll
        for (int e = 0; e < kWidth; ++e) {
          elements[p][e] = cuda::BitsAt<Element>(half, e / 2);
        }
      } else {
#pragma unroll
        for (int e = 0; e < kWidth; ++e) elements[p][e] = from[sources[e]];
      }
    }
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) {
      if (p > 0 && plane_of(p) >= planes) break;
      Element* const to = reinterpret_cast<Element*>(work.result) + first +
                          plane_of(p) * result_plane;
      if constexpr (kWidth == 1) {
        *to = elements[p][0];
      } else {
        cuda::StorePack(cuda::PackBits<Element, kWidth>(
                            [&](int e) { return elements[p][e]; }),
                        reinterpret_cast<std::byte*>(to));
      }
    }
  }
}

// A pack has at most 8 elements, since each takes a register in every plane.
template <class Element, int kWidth = std::min(cuda::kPerVector<Element>, 8)>
WindowKernel WidestCopy(int pack_bytes, bool doubles) {
  if constexpr (kWidth > 1) {
    if (int{sizeof(Element)} * kWidth > pack_bytes) {
      return WidestCopy<Element, kWidth / 2>(pack_bytes, doubles);
    }
    if (doubles) {
      return {reinterpret_cast<const void*>(Copy<Element, kWidth, true>),
              kWidth, kPlanes};
    }
  }
  return {reinterpret_cast<const void*>(Copy<Element, kWidth, false>), kWidth,
          kPlanes};
}

}  // namespace

WindowKernel CopyKernel(int element_bytes, int pack_bytes, bool doubles) {
  switch (element_bytes) {
    case 1:
      return WidestCopy<uint8_t>(pack_bytes, doubles);
    case 2:
      return WidestCopy<uint16_t>(pack_bytes, doubles);
    case 4:
      return WidestCopy<uint32_t>(pack_bytes, doubles);
    case 8:
      return WidestCopy<uint64_t>(pack_bytes, doubles);
    default:
      return WidestCopy<uint4>(pack_bytes, doubles);
  }
}

}  // namespace gemops::window
