#include "gemops/shape/cuda/patterns.h"

#include <cstdint>

#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {

namespace {

template <class L>
__global__ void __launch_bounds__(kThreads)
    FillRamp(const __grid_constant__ RampArguments args) {
  AwaitPriorKernel();
  for (int n = 0; n < kPatternItems; ++n) {
    const int64_t i =
        (int64_t{blockIdx.x} * kPatternItems + n) * kThreads + threadIdx.x;
    if (i >= args.count) return;
    const L value =
        lanes::Add(BitCast<L>(args.start),
                   lanes::Mul(static_cast<L>(i), BitCast<L>(args.step)));
    VisitDType(args.out.dtype, [&]<class T>(T) {
      StoreAs<T>(value, args.out.data + i * args.stride);
    });
  }
}

// What is all zeros is not read, and in place, what is all kept is not written.
template <class Bits, int kWidth>
__global__ void __launch_bounds__(kThreads)
    CopyBand(const __grid_constant__ BandArguments args) {
  uint32_t indices[kPatternItems];
  for (int n = 0; n < kPatternItems; ++n) {
    indices[n] = (blockIdx.x * kPatternItems + n) * kThreads + threadIdx.x;
  }
  int64_t offsets[3][kPatternItems];
  args.walker.Locate(indices, offsets);
  AwaitPriorKernel();

  Pack<Bits, kWidth> packs[kPatternItems] = {};
  int levels[kPatternItems];
  bool writes[kPatternItems];
  for (int n = 0; n < kPatternItems; ++n) {
    levels[n] = static_cast<int>(max(
        min(args.level + offsets[2][n], int64_t{kWidth}), int64_t{-kWidth}));
    const int last = levels[n] + (kWidth - 1) * args.rise;
    writes[n] = indices[n] < args.count &&
                (args.out != args.in || min(levels[n], last) < 0);
    if (writes[n] && max(levels[n], last) >= 0) {
      packs[n] = LoadPack<Bits, kWidth>(args.in + offsets[kSourceSlot][n]);
    }
  }
  for (int n = 0; n < kPatternItems; ++n) {
    if (!writes[n]) continue;
    StorePack(PackBits<Bits, kWidth>([&](int e) {
                return levels[n] + e * args.rise >= 0
                           ? BitsAt<Bits>(packs[n], e)
                           : Bits{0};
              }),
              args.out + offsets[kResultSlot][n]);
  }
}

// A thread has one vector, or what is left of the last.
template <class Bits>
__global__ void __launch_bounds__(kThreads)
    CopyFlatBand(const __grid_constant__ FlatBandArguments args) {
  constexpr int kWidth = kPerVector<Bits>;
  const uint32_t first = (blockIdx.x * kThreads + threadIdx.x) * kWidth;
  uint32_t rest = first;
  uint32_t column = args.columns.TakeDigit(rest);
  uint32_t row = args.rows.TakeDigit(rest);
  uint32_t kept = 0;  // A bit for each element.
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    const int level = args.level + static_cast<int>(column - row) * args.rise;
    kept |= uint32_t{level >= 0} << e;
    if (++column == args.columns.divisor) {
      column = 0;
      if (++row == args.rows.divisor) row = 0;
    }
  }
  AwaitPriorKernel();

  const auto* const from = reinterpret_cast<const Bits*>(args.in) + first;
  auto* const to = reinterpret_cast<Bits*>(args.out) + first;
  if (first + kWidth > args.count) {
    for (int e = 0; first + e < args.count; ++e) {
      to[e] = (kept >> e & 1) != 0 ? from[e] : Bits{0};
    }
  } else if (to != from || kept != (1U << kWidth) - 1) {
    Pack<Bits, kWidth> pack = {};
    if (kept != 0) {
      pack = LoadPack<Bits, kWidth>(reinterpret_cast<const std::byte*>(from));
    }
    StorePack(PackBits<Bits, kWidth>([&](int e) {
                return (kept >> e & 1) != 0 ? BitsAt<Bits>(pack, e) : Bits{0};
              }),
              reinterpret_cast<std::byte*>(to));
  }
}

}  // namespace

const void* FlatBandKernel(DType dtype) {
  return VisitDType(dtype, []<class T>(T) {
    return reinterpret_cast<const void*>(CopyFlatBand<lanes::BitsOf<T>>);
  });
}

const void* RampKernel(DType dtype) {
  return reinterpret_cast<const void*>(IsFloating(dtype) ? FillRamp<double>
                                                         : FillRamp<int64_t>);
}

const void* BandKernel(DType dtype, bool vectors) {
  return VisitDType(dtype, [&]<class T>(T) {
    using Bits = lanes::BitsOf<T>;
    return reinterpret_cast<const void*>(vectors ? CopyBand<Bits, kPerVector<T>>
                                                 : CopyBand<Bits, 1>);
  });
}

}  // namespace gemops::cuda
