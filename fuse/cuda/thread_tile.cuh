// A thread's loads and stores, wherever a walk has put it. A pack is a run of
// elements that one access moves.

#ifndef GEMOPS_FUSE_CUDA_THREAD_TILE_CUH_
#define GEMOPS_FUSE_CUDA_THREAD_TILE_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/device/cuda/block.h"
#include "gemops/engines/gather/bounds.h"
#include "gemops/fuse/cuda/geometry.h"
#include "gemops/fuse/cuda/values.cuh"

namespace gemops::fuse {

// The packs that a thread holds at once. kMoving has a bit for each axis along
// which their positions differ. A pack past the end repeats the last one, so
// that it can be loaded, but is not `wanted`, so it is never stored.
template <class Args, int kRank, int kWidth, int kPacks, uint32_t kMoving>
class ThreadTile {
 public:
  __device__ explicit ThreadTile(const Args& args) : args_(args) {}

  template <class T>
  __device__ Lanes<T, 1> Number(int index) const {
    const auto bits = cuda::BitCast<cuda::Pack<T, 1>>(args_.numbers[index]);
    return {cuda::Decode<Register<T>, T>(bits)};
  }

  template <class T, AccessPattern kPattern, uint32_t kVaryingAxes>
  __device__ auto Load(int access) const {
    constexpr int kOwnPacks = (kVaryingAxes & (kMoving | 1)) != 0 ? kPacks : 1;
    constexpr int kOwnWidth = kPattern == AccessPattern::kRepeated ? 1 : kWidth;
    Packs<T, kOwnPacks, kOwnWidth> loaded;
#pragma unroll
    for (int k = 0; k < kOwnPacks; ++k) {
      loaded.pack[k] = LoadAt<T, kPattern, kOwnWidth>(
          access, Address<T, kPattern, kVaryingAxes>(access, k));
    }
    return loaded;
  }

  // What Load would give if each element were its own position in its node.
  template <class T, AccessPattern kPattern, uint32_t kVaryingAxes>
  __device__ auto Index(int access) const {
    constexpr int kOwnPacks = (kVaryingAxes & (kMoving | 1)) != 0 ? kPacks : 1;
    constexpr int kOwnWidth = kPattern == AccessPattern::kRepeated ? 1 : kWidth;
    constexpr int kShift = sizeof(T) == 8 ? 3 : 2;
    const int64_t step = kPattern == AccessPattern::kPacked
                             ? 1
                             : args_.accesses[access].strides[0] >> kShift;
    Lanes<T, kOwnPacks * kOwnWidth> result;
#pragma unroll
    for (int k = 0; k < kOwnPacks; ++k) {
      const auto first =
          static_cast<T>(reinterpret_cast<int64_t>(
                             Address<T, kPattern, kVaryingAxes>(access, k)) >>
                         kShift);
#pragma unroll
      for (int e = 0; e < kOwnWidth; ++e) {
        result.lane[k * kOwnWidth + e] = first + e * static_cast<T>(step);
      }
    }
    return result;
  }

  // Load, from where `indices` point. With kByElement, each element of a pack
  // has its own.
  template <class T, AccessPattern kPattern, uint32_t kVaryingAxes,
            bool kByElement, class Value>
  __device__ auto Gather(int access, const Value& indices,
                         const index::Bounds& bounds) {
    constexpr int kOwnPacks = (kVaryingAxes & (kMoving | 1)) != 0 ? kPacks : 1;
    constexpr int kOwnWidth = kPattern == AccessPattern::kRepeated ? 1 : kWidth;
    Packs<T, kOwnPacks, kOwnWidth> loaded = {};
#pragma unroll
    for (int k = 0; k < kOwnPacks; ++k) {
      const std::byte* first = Address<T, kPattern, kVaryingAxes>(access, k);
      // Null for an index out of range.
      const auto place_of = [&](int e) {
        const int64_t position = bounds.PositionOf(
            At<kOwnPacks * kOwnWidth>(indices, k * kOwnWidth + e));
        has_bad_index_ |= position < 0 && wanted_[k];
        return position < 0 ? nullptr : first + position * bounds.stride;
      };
      if constexpr (kByElement) {
        const int64_t stride = args_.accesses[access].strides[0];
        loaded.pack[k] = cuda::PackBits<T, kOwnWidth>([&](int e) {
          const std::byte* from = place_of(e);
          return from != nullptr ? BitsFrom<T>(from + e * stride)
                                 : lanes::BitsOf<T>{0};
        });
      } else if (const std::byte* from = place_of(0)) {
        loaded.pack[k] = LoadAt<T, kPattern, kOwnWidth>(access, from);
      }
    }
    return loaded;
  }

  // Load, at the positions inside a box; elsewhere it gives `outside`. The
  // numbers from `windows` on have the box's begin and size along each axis.
  template <class T, AccessPattern kPattern, uint32_t kVaryingAxes,
            uint32_t kPredicatedAxes, class Value>
  __device__ auto PredicatedLoad(int access, int windows,
                                 const Value& outside) const {
    constexpr int kOwnPacks = (kVaryingAxes & (kMoving | 1)) != 0 ? kPacks : 1;
    constexpr int kOwnWidth = kPattern == AccessPattern::kRepeated ? 1 : kWidth;
    // There is no branch here, so that all of a thread's loads are in flight at
    // once. A position before the begin wraps to a large one.
    const auto holds = [&](int axis, uint32_t position) {
      if ((kPredicatedAxes >> axis & 1) == 0) return true;
      const Immediate* window = &args_.numbers[windows + 2 * axis];
      return position - cuda::BitCast<uint32_t>(window[0]) <
             cuda::BitCast<uint32_t>(window[1]);
    };
    Lanes<T, kOwnPacks * kOwnWidth> result;
#pragma unroll
    for (int k = 0; k < kOwnPacks; ++k) {
      bool has_row = true;
#pragma unroll
      for (int axis = 1; axis < kRank; ++axis) {
        has_row &= holds(axis, positions_[k][axis]);
      }
      const auto is_inside = [&](int e) -> bool {
        return has_row & holds(0, positions_[k][0] * kWidth + e);
      };
      const std::byte* from = Address<T, kPattern, kVaryingAxes>(access, k);
      const int64_t stride = kPattern == AccessPattern::kPacked
                                 ? sizeof(T)
                                 : args_.accesses[access].strides[0];
      cuda::Pack<T, kOwnWidth> pack = {};
      if constexpr ((kPredicatedAxes & 1) == 0) {
        if (has_row) pack = LoadAt<T, kPattern, kOwnWidth>(access, from);
      } else {
        pack = cuda::PackBits<T, kOwnWidth>([&](int e) {
          return is_inside(e) ? BitsFrom<T>(from + e * stride)
                              : lanes::BitsOf<T>{0};
        });
      }
#pragma unroll
      for (int e = 0; e < kOwnWidth; ++e) {
        const int lane = k * kOwnWidth + e;
        const Register<T> inside = cuda::Decode<Register<T>, T>(pack, e);
        const Register<T> other = At<kOwnPacks * kOwnWidth>(outside, lane);
        result.lane[lane] = is_inside(e) ? inside : other;
      }
    }
    return result;
  }

  // A kernel that gathers calls this last.
  __device__ void ReportAnyBadIndex() const {
    if (has_bad_index_) cuda::ReportBadIndex(args_.bad_index);
  }

  template <AccessPattern kPattern, uint32_t kVaryingAxes, class Value>
  __device__ void Store(int access, const Value& value) const {
    using T = typename Value::Type;
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      Register<T> lanes[kWidth];
#pragma unroll
      for (int e = 0; e < kWidth; ++e) {
        lanes[e] = At<kPacks * kWidth>(value, k * kWidth + e);
      }
      std::byte* to = Address<T, kPattern, kVaryingAxes>(access, k);
      if (!wanted_[k]) continue;
      if constexpr (kPattern == AccessPattern::kPacked) {
        cuda::StorePack(cuda::Encode<T, kWidth>(lanes), to);
      } else {
#pragma unroll
        for (int e = 0; e < kWidth; ++e) {
          cuda::StoreAs<T>(lanes[e],
                           to + e * args_.accesses[access].strides[0]);
        }
      }
    }
  }

  template <class Value>
  __device__ void CheckDivisor(const Value& divisor) const {
    bool by_zero = false;
#pragma unroll
    for (int e = 0; e < kPacks * kWidth; ++e) {
      by_zero |= At<kPacks * kWidth>(divisor, e) == 0 && wanted_[e / kWidth];
    }
    if (by_zero) *args_.zero_division = 1;
  }

 protected:
  // Puts pack `k` at `index` of axes [kBegin, kEnd).
  template <int kBegin, int kEnd>
  __device__ void Move(int k, uint32_t index) {
#pragma unroll
    for (int axis = kBegin; axis < kEnd; ++axis) {
      const cuda::Divider& size = args_.sizes[axis];
      const uint32_t rest = axis + 1 < kEnd ? size.Divide(index) : 0;
      positions_[k][axis] = index - rest * size.divisor;
      index = rest;
    }
  }

  template <class T, AccessPattern kPattern, uint32_t kVaryingAxes>
  __device__ std::byte* Address(int access, int k) const {
    const auto& own = args_.accesses[access];
    std::byte* at = own.data;
    if constexpr (kPattern != AccessPattern::kRepeated) {
      const int64_t stride =
          kPattern == AccessPattern::kPacked ? sizeof(T) : own.strides[0];
      at += positions_[k][0] * (kWidth * stride);
    }
#pragma unroll
    for (int axis = 1; axis < kRank; ++axis) {
      if ((kVaryingAxes >> axis & 1) != 0) {
        at += positions_[k][axis] * own.strides[axis];
      }
    }
    return at;
  }

  template <class T>
  static __device__ lanes::BitsOf<T> BitsFrom(const std::byte* from) {
    return cuda::BitsAt<T>(cuda::LoadPack<T, 1>(from), 0);
  }

  template <class T, AccessPattern kPattern, int kOwnWidth>
  __device__ cuda::Pack<T, kOwnWidth> LoadAt(int access,
                                             const std::byte* from) const {
    if constexpr (kPattern == AccessPattern::kScattered) {
      const int64_t stride = args_.accesses[access].strides[0];
      return cuda::PackBits<T, kOwnWidth>(
          [&](int e) { return BitsFrom<T>(from + e * stride); });
    } else {
      return cuda::LoadPack<T, kOwnWidth>(from);
    }
  }

  template <class T>
  __device__ T* Totals(int access) const {
    return reinterpret_cast<T*>(args_.accesses[access].data);
  }

  const Args& args_;
  uint32_t positions_[kPacks][kRank];
  bool wanted_[kPacks];
  bool has_bad_index_ = false;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_THREAD_TILE_CUH_
