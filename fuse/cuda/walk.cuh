// How a thread walks each form of program, a batch of packs at a time.
//
// A kernel is `Program::Run(walk)`. NVRTC is given that as straight-line code;
// the first tier's folds are such programs too.

#ifndef GEMOPS_FUSE_CUDA_WALK_CUH_
#define GEMOPS_FUSE_CUDA_WALK_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/device/cuda/block.h"
#include "gemops/engines/gather/bounds.h"
#include "gemops/fuse/cuda/geometry.h"
#include "gemops/fuse/cuda/values.cuh"

namespace gemops::fuse {

template <Merge kMerge>
__device__ __forceinline__ float Merged(float a, float b) {
  if constexpr (kMerge == Merge::kSum) return a + b;
  return kMerge == Merge::kMax ? lanes::MaxOrNaN(a, b) : lanes::MinOrNaN(a, b);
}

// What a thread has folded so far.
template <Merge kMerge, int N>
struct Total : Lanes<float, N> {
  __device__ Total() {
    for (float& each : this->lane) each = NeutralOf(kMerge);
  }
};

// The packs that a thread has in hand. kMoving has a bit for each axis along
// which they differ. One past the end repeats the last, and is not `wanted`.
template <class Args, int kRank, int kWidth, int kPacks, uint32_t kMoving>
class Batch {
 public:
  __device__ explicit Batch(const Args& args) : args_(args) {}

  template <class T>
  __device__ Lanes<T, 1> Number(int index) const {
    const auto bits = cuda::BitCast<cuda::Pack<T, 1>>(args_.numbers[index]);
    return {cuda::Decode<Register<T>, T>(bits)};
  }

  template <class T, Spread kSpread, uint32_t kVaries>
  __device__ auto Load(int access) const {
    constexpr int kOwnPacks = (kVaries & (kMoving | 1)) != 0 ? kPacks : 1;
    constexpr int kOwnWidth = kSpread == Spread::kRepeated ? 1 : kWidth;
    Packs<T, kOwnPacks, kOwnWidth> loaded;
#pragma unroll
    for (int k = 0; k < kOwnPacks; ++k) {
      loaded.pack[k] = LoadAt<T, kSpread, kOwnWidth>(
          access, Address<T, kSpread, kVaries>(access, k));
    }
    return loaded;
  }

  // Load, from where `indices` point. With kByElement, each element of a pack
  // has its own.
  template <class T, Spread kSpread, uint32_t kVaries, bool kByElement,
            class Value>
  __device__ auto Gather(int access, const Value& indices,
                         const index::Bounds& bounds) {
    constexpr int kOwnPacks = (kVaries & (kMoving | 1)) != 0 ? kPacks : 1;
    constexpr int kOwnWidth = kSpread == Spread::kRepeated ? 1 : kWidth;
    Packs<T, kOwnPacks, kOwnWidth> loaded = {};
#pragma unroll
    for (int k = 0; k < kOwnPacks; ++k) {
      const std::byte* first = Address<T, kSpread, kVaries>(access, k);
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
        loaded.pack[k] = LoadAt<T, kSpread, kOwnWidth>(access, from);
      }
    }
    return loaded;
  }

  // A program that gathers calls this last.
  __device__ void ReportAnyBadIndex() const {
    if (has_bad_index_) cuda::ReportBadIndex(args_.bad_index);
  }

  template <Spread kSpread, uint32_t kVaries, class Value>
  __device__ void Store(int access, const Value& value) const {
    using T = typename Value::Type;
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      Register<T> lanes[kWidth];
#pragma unroll
      for (int e = 0; e < kWidth; ++e) {
        lanes[e] = At<kPacks * kWidth>(value, k * kWidth + e);
      }
      std::byte* to = Address<T, kSpread, kVaries>(access, k);
      if (!wanted_[k]) continue;
      if constexpr (kSpread == Spread::kPacked) {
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

  template <class T, Spread kSpread, uint32_t kVaries>
  __device__ std::byte* Address(int access, int k) const {
    const auto& own = args_.accesses[access];
    std::byte* at = own.data;
    if constexpr (kSpread != Spread::kRepeated) {
      const int64_t stride =
          kSpread == Spread::kPacked ? sizeof(T) : own.strides[0];
      at += positions_[k][0] * (kWidth * stride);
    }
#pragma unroll
    for (int axis = 1; axis < kRank; ++axis) {
      if ((kVaries >> axis & 1) != 0) {
        at += positions_[k][axis] * own.strides[axis];
      }
    }
    return at;
  }

  template <class T>
  static __device__ lanes::BitsOf<T> BitsFrom(const std::byte* from) {
    return cuda::BitsAt<T>(cuda::LoadPack<T, 1>(from), 0);
  }

  template <class T, Spread kSpread, int kOwnWidth>
  __device__ cuda::Pack<T, kOwnWidth> LoadAt(int access,
                                             const std::byte* from) const {
    if constexpr (kSpread == Spread::kScattered) {
      const int64_t stride = args_.accesses[access].strides[0];
      return cuda::PackBits<T, kOwnWidth>(
          [&](int e) { return BitsFrom<T>(from + e * stride); });
    } else {
      return cuda::LoadPack<T, kOwnWidth>(from);
    }
  }

  __device__ float* Totals(int access) const {
    return reinterpret_cast<float*>(args_.accesses[access].data);
  }

  const Args& args_;
  uint32_t positions_[kPacks][kRank];
  bool wanted_[kPacks];
  bool has_bad_index_ = false;
};

// One batch, of neighbouring threads' packs.
template <class Args, int kRank, int kWidth, int kPacks>
class MapWalk : public Batch<Args, kRank, kWidth, kPacks, ~0U> {
 public:
  __device__ MapWalk(const Args& args, uint32_t first, uint32_t end)
      : MapWalk::Batch(args) {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      const uint32_t index = first + k * cuda::kThreads;
      this->wanted_[k] = index < end;
      this->template Move<0, kRank>(k, min(index, end - 1));
    }
  }
};

template <class Program, int kRank, int kWidth, int kPacks, class Args>
__device__ __forceinline__ void RunMap(const Args& args) {
  const uint32_t first = blockIdx.x * kPacks * cuda::kThreads + threadIdx.x;
  MapWalk<Args, kRank, kWidth, kPacks> walk(args, first, args.inner);
  cuda::AwaitPriorKernel();
  Program::Run(walk);
  if constexpr (kRank == 1 && kWidth > 1) {
    if (first >= args.tail) return;
    const uint32_t last = args.inner * kWidth + first;
    MapWalk<Args, 1, 1, 1> tail(args, last, last + 1);
    Program::Run(tail);
  }
}

// A crew of threads shares each row. If its first batches cover the row, a
// program need not loop.
template <class Args, int kRank, int kInnerRank, int kWidth, int kPacks>
class RowWalk
    : public Batch<Args, kRank, kWidth, kPacks, (1U << kInnerRank) - 1> {
 public:
  __device__ explicit RowWalk(const Args& args) : RowWalk::Batch(args) {
    crew_ = args.crew.divisor;
    const uint32_t neighbours = args.crew.Divide(threadIdx.x);
    lane_ = threadIdx.x - neighbours * crew_;
    const uint32_t tile =
        args.pieces > 1 ? blockIdx.x / args.pieces : blockIdx.x;
    piece_ = blockIdx.x - tile * args.pieces;
    row_ = tile * args.crew.Divide(blockDim.x) + neighbours;
    begin_ = piece_ * args.piece;
    end_ = min(begin_ + args.piece, args.inner);
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      this->template Move<kInnerRank, kRank>(k, min(row_, args.outer - 1));
    }
    Take(0);
    cuda::AwaitPriorKernel();
  }

  __device__ uint32_t batches() const {
    return this->args_.crew.Divide(end_ - begin_ - 1) / kPacks + 1;
  }

  __device__ void Take(uint32_t batch) {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      const uint32_t index = begin_ + (batch * kPacks + k) * crew_ + lane_;
      this->wanted_[k] = index < end_ && row_ < this->args_.outer;
      this->template Move<0, kInnerRank>(k, min(index, end_ - 1));
    }
  }

  template <Merge kMerge>
  __device__ Total<kMerge, 1> Start() const {
    return {};
  }

  template <Merge kMerge, class Value>
  __device__ void Fold(Total<kMerge, 1>& total, const Value& value) const {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      const auto at = [&](int e) {
        return At<kPacks * kWidth>(value, k * kWidth + e);
      };
      float pack = at(0);
      if constexpr (kWidth == 4) {
        pack = Merged<kMerge>(Merged<kMerge>(pack, at(1)),
                              Merged<kMerge>(at(2), at(3)));
      }
      if (this->wanted_[k]) total.lane[0] = Merged<kMerge>(total.lane[0], pack);
    }
  }

  // Gives the row's total to each of its threads. Each fold of a program has
  // its own kFold, and so its own shared memory.
  template <int kFold, Merge kMerge>
  __device__ Lanes<float, 1> Finish(const Total<kMerge, 1>& own) const {
    const float in_warp = Shuffled<kMerge>(own[0], crew_);
    if (crew_ <= cuda::kWarp) return {in_warp};
    __shared__ float of_warps[cuda::kWarp];
    const uint32_t lane = threadIdx.x % cuda::kWarp;
    if (lane == 0) of_warps[threadIdx.x / cuda::kWarp] = in_warp;
    __syncthreads();
    const float one = lane < crew_ / cuda::kWarp
                          ? of_warps[(threadIdx.x - lane_) / cuda::kWarp + lane]
                          : NeutralOf(kMerge);
    return {Shuffled<kMerge>(one, cuda::kWarp)};
  }

  __device__ void StoreTotals(int access, const Lanes<float, 1>& total) const {
    if (!Leads()) return;
    this->Totals(access)[size_t{piece_} * this->args_.outer + row_] = total[0];
  }

  template <uint32_t kVaries, class Value>
  __device__ void StoreOnce(int access, const Value& value) const {
    using T = typename Value::Type;
    if (!Leads()) return;
    cuda::StoreAs<T>(
        value[0],
        this->template Address<T, Spread::kRepeated, kVaries>(access, 0));
  }

 private:
  __device__ bool Leads() const {
    return lane_ == 0 && row_ < this->args_.outer;
  }

  template <Merge kMerge>
  static __device__ float Shuffled(float total, uint32_t threads) {
#pragma unroll
    for (uint32_t apart = cuda::kWarp / 2; apart > 0; apart /= 2) {
      const float other = __shfl_xor_sync(~0U, total, apart);
      if (apart < threads) total = Merged<kMerge>(total, other);
    }
    return total;
  }

  uint32_t crew_;
  uint32_t lane_;
  uint32_t row_;
  uint32_t piece_;
  uint32_t begin_;
  uint32_t end_;
};

// A thread keeps to one pack of columns, and shares it with those below it.
template <class Args, int kRank, int kInnerRank, int kWidth>
class ColumnWalk
    : public Batch<Args, kRank, kWidth, kFoldedPacks, ~0U << kInnerRank> {
 public:
  __device__ explicit ColumnWalk(const Args& args) : ColumnWalk::Batch(args) {
    const uint32_t crew = args.crew.divisor;
    const uint32_t strips = args.crew.Divide(args.inner - 1) + 1;
    piece_ = blockIdx.x / strips;
    depth_ = args.crew.Divide(threadIdx.x);
    height_ = args.crew.Divide(cuda::kThreads);
    column_ = (blockIdx.x - piece_ * strips - depth_) * crew + threadIdx.x;
    begin_ = piece_ * args.piece;
    end_ = min(begin_ + args.piece, args.outer);
#pragma unroll
    for (int k = 0; k < kFoldedPacks; ++k) {
      this->template Move<0, kInnerRank>(k, min(column_, args.inner - 1));
    }
    cuda::AwaitPriorKernel();
  }

  __device__ uint32_t batches() const {
    return (end_ - begin_ - 1) / (height_ * kFoldedPacks) + 1;
  }

  __device__ void Take(uint32_t batch) {
#pragma unroll
    for (int k = 0; k < kFoldedPacks; ++k) {
      const uint32_t row =
          begin_ + (batch * kFoldedPacks + k) * height_ + depth_;
      this->wanted_[k] = row < end_ && column_ < this->args_.inner;
      this->template Move<kInnerRank, kRank>(k, min(row, end_ - 1));
    }
  }

  template <Merge kMerge>
  __device__ Total<kMerge, kWidth> Start() const {
    return {};
  }

  template <Merge kMerge, class Value>
  __device__ void Fold(Total<kMerge, kWidth>& total, const Value& value) const {
#pragma unroll
    for (int e = 0; e < kFoldedPacks * kWidth; ++e) {
      float& own = total.lane[e % kWidth];
      const float merged =
          Merged<kMerge>(own, At<kFoldedPacks * kWidth>(value, e));
      if (this->wanted_[e / kWidth]) own = merged;
    }
  }

  // Only the top threads get the columns' totals.
  template <int kFold, Merge kMerge>
  __device__ Lanes<float, kWidth> Finish(Total<kMerge, kWidth> own) const {
    __shared__ float of_threads[kWidth][cuda::kThreads];
    for (uint32_t apart = height_ / 2; apart > 0; apart /= 2) {
      for (int e = 0; e < kWidth && depth_ >= apart && depth_ < 2 * apart;
           ++e) {
        of_threads[e][threadIdx.x] = own[e];
      }
      __syncthreads();
      const uint32_t below = threadIdx.x + apart * this->args_.crew.divisor;
      for (int e = 0; e < kWidth && depth_ < apart; ++e) {
        own.lane[e] = Merged<kMerge>(own[e], of_threads[e][below]);
      }
    }
    return own;
  }

  __device__ void StoreTotals(int access,
                              const Lanes<float, kWidth>& totals) const {
    if (depth_ != 0 || column_ >= this->args_.inner) return;
    float* to = this->Totals(access) +
                (size_t{piece_} * this->args_.inner + column_) * kWidth;
    for (int e = 0; e < kWidth; ++e) to[e] = totals[e];
  }

 private:
  uint32_t column_;
  uint32_t depth_;
  uint32_t height_;
  uint32_t piece_;
  uint32_t begin_;
  uint32_t end_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_WALK_CUH_
