// How a thread walks its elements in each kind of traversal, a batch of packs
// at a time.
//
// A kernel is `Kernel::Run(walk)`. NVRTC is given that as straight-line code;
// the first tier's reductions are such kernels too.

#ifndef GEMOPS_FUSE_CUDA_WALK_CUH_
#define GEMOPS_FUSE_CUDA_WALK_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/fuse/cuda/geometry.h"
#include "gemops/fuse/cuda/thread_tile.cuh"
#include "gemops/fuse/cuda/values.cuh"

namespace gemops::fuse {

template <ReduceOp kOp, class T>
__device__ __forceinline__ T Combine(T a, T b) {
  if constexpr (kOp == ReduceOp::kSum) return lanes::Add(a, b);
  return kOp == ReduceOp::kMax ? lanes::MaxOrNaN(a, b) : lanes::MinOrNaN(a, b);
}

// What a thread has reduced so far.
template <class T, ReduceOp kOp, int N>
struct Total : Lanes<T, N> {
  __device__ Total() {
    for (T& each : this->lane) each = IdentityOf<T>(kOp);
  }
};

// A block's threads lie in `height` rows of `width`, and this one is in row
// `depth`. Those in the top row get the totals of their columns.
template <class T, ReduceOp kOp, int N>
__device__ __forceinline__ void CombineDownBlock(Total<T, kOp, N>& own,
                                                 uint32_t depth,
                                                 uint32_t height,
                                                 uint32_t width) {
  __shared__ T of_threads[N][cuda::kThreads];
  uint32_t apart = cuda::kThreads / 2;
  while (apart >= height) apart /= 2;
  for (; apart > 0; apart /= 2) {
    if (depth >= apart && depth < 2 * apart) {
#pragma unroll
      for (int e = 0; e < N; ++e) of_threads[e][threadIdx.x] = own[e];
    }
    __syncthreads();
    if (depth >= apart || depth + apart >= height) continue;
#pragma unroll
    for (int e = 0; e < N; ++e) {
      own.lane[e] =
          Combine<kOp>(own[e], of_threads[e][threadIdx.x + apart * width]);
    }
  }
  // The next totals may take the same shared memory.
  __syncthreads();
}

// One batch, of neighbouring threads' packs.
template <class Args, int kRank, int kWidth, int kPacks>
class MapWalk : public ThreadTile<Args, kRank, kWidth, kPacks, ~0U> {
 public:
  __device__ MapWalk(const Args& args, uint32_t first, uint32_t end)
      : MapWalk::ThreadTile(args) {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      const uint32_t index = first + k * cuda::kThreads;
      this->wanted_[k] = index < end;
      this->template Move<0, kRank>(k, min(index, end - 1));
    }
  }
};

template <class Kernel, int kRank, int kWidth, int kPacks, class Args>
__device__ __forceinline__ void RunMap(const Args& args,
                                       uint32_t block = blockIdx.x) {
  const uint32_t first = block * kPacks * cuda::kThreads + threadIdx.x;
  MapWalk<Args, kRank, kWidth, kPacks> walk(args, first, args.inner);
  cuda::AwaitPriorKernel();
  // A vector may be all tail.
  if (kRank > 1 || kWidth == 1 || args.inner > 0) Kernel::Run(walk);
  if constexpr (kRank == 1 && kWidth > 1) {
    if (first >= args.tail) return;
    const uint32_t last = args.inner * kWidth + first;
    MapWalk<Args, 1, 1, 1> tail(args, last, last + 1);
    Kernel::Run(tail);
  }
}

// RunMap, for the call that a binary search finds this block to be part of.
template <class Kernel, int kRank, int kWidth, int kPacks, class Args>
__device__ __forceinline__ void RunMap(const SharedArguments<Args>& shared) {
  const auto first_block = [&](int call) {
    return static_cast<uint32_t>(shared.first_blocks[call]);
  };
  int call = 0;
#pragma unroll
  for (int left = shared.kMostCalls; left > 1; left -= left / 2) {
    if (first_block(call + left / 2) <= blockIdx.x) call += left / 2;
  }
  RunMap<Kernel, kRank, kWidth, kPacks>(shared.calls[call],
                                        blockIdx.x - first_block(call));
}

// A group of threads shares each row. If its first batches cover the row,
// a kernel need not loop.
template <class Args, int kRank, int kInnerRank, int kWidth, int kPacks>
class RowWalk
    : public ThreadTile<Args, kRank, kWidth, kPacks, (1U << kInnerRank) - 1> {
 public:
  __device__ explicit RowWalk(const Args& args) : RowWalk::ThreadTile(args) {
    const uint32_t tile =
        args.pieces > 1 ? blockIdx.x / args.pieces : blockIdx.x;
    Aim(tile * args.group_size.Divide(blockDim.x),
        blockIdx.x - tile * args.pieces);
    cuda::AwaitPriorKernel();
  }

  __device__ uint32_t batches() const {
    return this->args_.group_size.Divide(end_ - begin_ - 1) / kPacks + 1;
  }

  __device__ void Take(uint32_t batch) {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      const uint32_t index =
          begin_ + (batch * kPacks + k) * group_size_ + lane_;
      this->wanted_[k] = index < end_ && row_ < this->args_.outer;
      this->template Move<0, kInnerRank>(k, min(index, end_ - 1));
    }
  }

  template <class T, ReduceOp kOp>
  __device__ Total<T, kOp, 1> Start() const {
    return {};
  }

  template <class T, ReduceOp kOp, class Value>
  __device__ void Reduce(Total<T, kOp, 1>& total, const Value& value) const {
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      const auto at = [&](int e) {
        return At<kPacks * kWidth>(value, k * kWidth + e);
      };
      T pack = at(0);
      if constexpr (kWidth == 4) {
        pack =
            Combine<kOp>(Combine<kOp>(pack, at(1)), Combine<kOp>(at(2), at(3)));
      }
      if (this->wanted_[k]) total.lane[0] = Combine<kOp>(total.lane[0], pack);
    }
  }

  // Gives the row's total to each of its threads. Each reduction of a kernel
  // has its own kInstruction, and so its own shared memory.
  template <int kInstruction, class T, ReduceOp kOp>
  __device__ Lanes<T, 1> Finish(const Total<T, kOp, 1>& own) const {
    const T in_warp = WarpTotal<kOp>(own[0], group_size_);
    if (group_size_ <= cuda::kWarp) return {in_warp};
    __shared__ T of_warps[cuda::kWarp];
    const uint32_t lane = threadIdx.x % cuda::kWarp;
    if (lane == 0) of_warps[threadIdx.x / cuda::kWarp] = in_warp;
    __syncthreads();
    const T one = lane < group_size_ / cuda::kWarp
                      ? of_warps[(threadIdx.x - lane_) / cuda::kWarp + lane]
                      : IdentityOf<T>(kOp);
    return {WarpTotal<kOp>(one, cuda::kWarp)};
  }

  template <class T>
  __device__ void StoreTotals(int access, const Lanes<T, 1>& total) const {
    if (!Leads()) return;
    this->template Totals<T>(
        access)[size_t{piece_} * this->args_.outer + row_] = total[0];
  }

  template <uint32_t kVaryingAxes, class Value>
  __device__ void StoreOnce(int access, const Value& value) const {
    using T = typename Value::Type;
    if (!Leads()) return;
    cuda::StoreAs<T>(
        value[0],
        this->template Address<T, AccessPattern::kRepeated, kVaryingAxes>(
            access, 0));
  }

 protected:
  // For a block that takes whole rows from `first_row` on. Threads that are
  // left over after its last whole group want nothing.
  __device__ RowWalk(const Args& args, uint32_t first_row)
      : RowWalk::ThreadTile(args) {
    const bool is_left_over = args.group_size.Divide(threadIdx.x) >=
                              args.group_size.Divide(blockDim.x);
    Aim(is_left_over ? args.outer : first_row, 0);
  }

  __device__ void Aim(uint32_t first_row, uint32_t piece) {
    const Args& args = this->args_;
    group_size_ = args.group_size.divisor;
    const uint32_t neighbours = args.group_size.Divide(threadIdx.x);
    lane_ = threadIdx.x - neighbours * group_size_;
    piece_ = piece;
    row_ = first_row + neighbours;
    begin_ = piece_ * args.piece;
    end_ = min(begin_ + args.piece, args.inner);
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      this->template Move<kInnerRank, kRank>(k, min(row_, args.outer - 1));
    }
    Take(0);
  }

  __device__ bool Leads() const {
    return lane_ == 0 && row_ < this->args_.outer;
  }

  template <ReduceOp kOp, class T>
  static __device__ T WarpTotal(T own, uint32_t threads) {
    return cuda::WarpReduce(
        own, [](T a, T b) { return Combine<kOp>(a, b); }, threads);
  }

  uint32_t group_size_;
  uint32_t lane_;
  uint32_t row_;
  uint32_t piece_;
  uint32_t begin_;
  uint32_t end_;
};

// A block takes a piece of the rows, and sums their columns too. Its groups
// take rows in turn, as the threads below one another do in ColumnWalk, so that
// both sum in one order.
template <class Args, int kRank, int kInnerRank, int kWidth, int kPacks>
class RowColumnWalk : public RowWalk<Args, kRank, kInnerRank, kWidth, kPacks> {
 public:
  using Sums = Total<float, ReduceOp::kSum, kPacks * kWidth>;

  __device__ explicit RowColumnWalk(const Args& args)
      : RowColumnWalk::RowWalk(args, 0),
        groups_(args.group_size.Divide(blockDim.x)),
        group_(args.group_size.Divide(threadIdx.x)),
        first_row_(blockIdx.x * args.piece),
        end_row_(min(first_row_ + args.piece, args.outer)) {
    this->end_ = args.inner;
    cuda::AwaitPriorKernel();
  }

  __device__ uint32_t rounds() const {
    return (end_row_ - first_row_ - 1) / groups_ + 1;
  }

  __device__ void TakeRow(uint32_t round) {
    // The last round's reductions may still be reading their shared memory.
    if (this->group_size_ > cuda::kWarp) __syncthreads();
    const uint32_t row = first_row_ + round * groups_ + group_;
    this->row_ = row < end_row_ ? row : this->args_.outer;
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      this->template Move<kInnerRank, kRank>(k, min(row, end_row_ - 1));
    }
    this->Take(0);
  }

  __device__ Sums StartColumns() const { return {}; }

  template <class Value>
  __device__ void AddToColumns(Sums& sums, const Value& value) const {
    if (this->row_ >= this->args_.outer) return;
#pragma unroll
    for (int e = 0; e < Sums::kCount; ++e) {
      sums.lane[e] += At<Sums::kCount>(value, e);
    }
  }

  __device__ void StoreColumns(int access, Sums sums) const {
    CombineDownBlock(sums, group_, groups_, this->group_size_);
#pragma unroll
    for (int k = 0; k < kPacks; ++k) {
      const uint32_t column = k * this->group_size_ + this->lane_;
      if (group_ != 0 || column >= this->args_.inner) continue;
      float* to = this->template Totals<float>(access) +
                  (size_t{blockIdx.x} * this->args_.inner + column) * kWidth;
      cuda::StorePack(cuda::Encode<float, kWidth>(&sums.lane[k * kWidth]),
                      reinterpret_cast<std::byte*>(to));
    }
  }

 private:
  const uint32_t groups_;
  const uint32_t group_;
  const uint32_t first_row_;
  const uint32_t end_row_;
};

// A thread keeps to one pack of columns. The block's threads below it take
// other rows of the same columns.
template <class Args, int kRank, int kInnerRank, int kWidth>
class ColumnWalk
    : public ThreadTile<Args, kRank, kWidth, kReducedPacks, ~0U << kInnerRank> {
 public:
  __device__ explicit ColumnWalk(const Args& args)
      : ColumnWalk::ThreadTile(args) {
    const uint32_t group_size = args.group_size.divisor;
    const uint32_t strips = args.group_size.Divide(args.inner - 1) + 1;
    piece_ = blockIdx.x / strips;
    depth_ = args.group_size.Divide(threadIdx.x);
    height_ = args.group_size.Divide(cuda::kThreads);
    column_ =
        (blockIdx.x - piece_ * strips - depth_) * group_size + threadIdx.x;
    // Threads that are left over below the last whole row want nothing.
    if (depth_ >= height_) column_ = args.inner;
    begin_ = piece_ * args.piece;
    end_ = min(begin_ + args.piece, args.outer);
#pragma unroll
    for (int k = 0; k < kReducedPacks; ++k) {
      this->template Move<0, kInnerRank>(k, min(column_, args.inner - 1));
    }
    Take(0);
    cuda::AwaitPriorKernel();
  }

  __device__ uint32_t batches() const {
    return (end_ - begin_ - 1) / (height_ * kReducedPacks) + 1;
  }

  __device__ void Take(uint32_t batch) {
#pragma unroll
    for (int k = 0; k < kReducedPacks; ++k) {
      const uint32_t row =
          begin_ + (batch * kReducedPacks + k) * height_ + depth_;
      this->wanted_[k] = row < end_ && column_ < this->args_.inner;
      this->template Move<kInnerRank, kRank>(k, min(row, end_ - 1));
    }
  }

  template <class T, ReduceOp kOp>
  __device__ Total<T, kOp, kWidth> Start() const {
    return {};
  }

  template <class T, ReduceOp kOp, class Value>
  __device__ void Reduce(Total<T, kOp, kWidth>& total,
                         const Value& value) const {
#pragma unroll
    for (int e = 0; e < kReducedPacks * kWidth; ++e) {
      T& own = total.lane[e % kWidth];
      const T merged = Combine<kOp>(own, At<kReducedPacks * kWidth>(value, e));
      if (this->wanted_[e / kWidth]) own = merged;
    }
  }

  // Only the threads in the block's top row get the columns' totals.
  template <int kInstruction, class T, ReduceOp kOp>
  __device__ Lanes<T, kWidth> Finish(Total<T, kOp, kWidth> own) const {
    CombineDownBlock(own, depth_, height_, this->args_.group_size.divisor);
    return own;
  }

  template <class T>
  __device__ void StoreTotals(int access,
                              const Lanes<T, kWidth>& totals) const {
    if (depth_ != 0 || column_ >= this->args_.inner) return;
    T* to = this->template Totals<T>(access) +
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
