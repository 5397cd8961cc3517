// Turning a thread's linear index into byte offsets.

#ifndef GEMOPS_OPS_CUDA_WALKER_H_
#define GEMOPS_OPS_CUDA_WALKER_H_

#include <bit>
#include <cstdint>

#include "gemops/ops/iteration.h"

namespace gemops::cuda {

// Kernels count in 31 bits; the host cuts larger work into several launches.
inline constexpr int64_t kMaxCount = (int64_t{1} << 31) - 1;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Exact division of a 31-bit number by a constant, as a multiply and a shift.
struct Divider {
  Divider() = default;
  explicit Divider(int64_t by)
      : divisor(by),
        shift(std::bit_width(divisor - 1)),
        multiplier((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1) {}

#ifdef __CUDACC__
  __device__ uint32_t Divide(uint32_t n) const {
    return (__umulhi(n, multiplier) + n) >> shift;
  }

  // Replaces `n` with its quotient, and returns the remainder.
  __device__ uint32_t TakeDigit(uint32_t& n) const {
    const uint32_t whole = n;
    n = Divide(n);
    return whole - n * divisor;
  }
#endif

  uint32_t divisor;
  uint32_t shift;
  uint32_t multiplier;
};

// A Nest of at most kMaxCount iterations, for kCount of its slots.
//
// An unsigned Offset cannot go back, so it counts from a slot's lowest element
// and takes negative strides by wrapping.
template <class Offset, int kCount>
struct Walker {
  static constexpr bool kWraps = Offset(-1) > 0;

  // `slot_of(i)` is the nest's slot that the i-th offset follows.
  template <class SlotOf>
  void Follow(const Nest& loop, SlotOf slot_of) {
    outermost = loop.rank > 0 ? loop.rank - 1 : 0;
    for (int i = 0; i <= outermost; ++i) {
      const NestAxis& axis = loop.AxisOrUnit(i);
      if (i < outermost) axes[i].size = Divider(axis.size);
      for (int s = 0; s < kCount; ++s) {
        axes[i].stride[s] = axis.stride[slot_of(s)];
      }
    }
  }

#ifdef __CUDACC__
  // Locates N iterations at once, so that each axis is fetched only once.
  template <int N>
  __device__ void Locate(const uint32_t (&indices)[N],
                         Offset (&offsets)[kCount][N]) const {
    uint32_t rest[N];
    for (int n = 0; n < N; ++n) {
      rest[n] = indices[n];
      for (int s = 0; s < kCount; ++s) offsets[s][n] = kWraps ? origin[s] : 0;
    }
#pragma unroll 1
    for (int i = 0; i < outermost; ++i) {
      for (int n = 0; n < N; ++n) {
        const uint32_t outer = axes[i].size.Divide(rest[n]);
        const uint32_t position = rest[n] - outer * axes[i].size.divisor;
        rest[n] = outer;
        for (int s = 0; s < kCount; ++s) {
          offsets[s][n] += position * axes[i].stride[s];
        }
      }
    }
    for (int n = 0; n < N; ++n) {
      for (int s = 0; s < kCount; ++s) {
        offsets[s][n] += rest[n] * axes[outermost].stride[s];
      }
    }
  }
#endif

  int outermost;
  uint32_t origin[kCount];  // If kWraps, the first iteration's offsets.
  struct {
    Divider size;
    Offset stride[kCount];
  } axes[31];  // Each at least doubles the count.
};

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_WALKER_H_
