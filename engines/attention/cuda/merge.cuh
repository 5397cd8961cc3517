// Merging the pieces' partial results. Each is weighted relative to the
// greatest score of all. They are added in kWarps chains, each with every
// kWarps-th piece, and then the chains are added in order.

#ifndef GEMOPS_ENGINES_ATTENTION_CUDA_MERGE_CUH_
#define GEMOPS_ENGINES_ATTENTION_CUDA_MERGE_CUH_

#include <cstddef>
#include <cstdint>
#include <limits>

#include "gemops/engines/attention/cuda/products.cuh"

namespace gemops::attention {

inline constexpr float kHidden = -std::numeric_limits<float>::infinity();

// One column of a row, over some positions, before the division.
struct Partial {
  // Adds a part whose sum may be anything if it is hidden.
  __device__ void Add(Softmax part, float part_sum, float max) {
    const float weight = lanes::ApproximateExp(part.max - max);
    if (part.max == kHidden) return;
    total += weight * part.total;
    sum += weight * part_sum;
  }

  float total = 0;
  float sum = 0;
};

// One column of one row of the result.
template <class T>
class Column {
 public:
  // `index` is one of [rows, column_warps], in which this lane has a column.
  __device__ Column(const Arguments& args, uint32_t index) : args_(args) {
    const uint32_t row = args.column_warps.Divide(index);
    const int column =
        (index - row * args.column_warps.divisor) * cuda::kWarp + Lane();
    const size_t first = size_t{row} * args.pieces;
    softmaxes_ = args.softmaxes + first;
    sums_ = args.sums + first * Columns() + column;
    const uint32_t head = args.query_count.Divide(row);
    const uint32_t batch =
        args.cache_head_count.Divide(args.shared_rows.Divide(row));
    out_ = column < args.value_width
               ? args.out.Row(batch, head - batch * args.heads,
                              row - head * args.queries) +
                     column * args.out.column_stride
               : nullptr;
  }

  // Some pieces' partial results.
  template <int kCount>
  struct Pieces {
    __device__ void AddTo(Partial& partial, float max) const {
#pragma unroll
      for (int i = 0; i < kCount; ++i) partial.Add(softmaxes[i], sums[i], max);
    }

    Softmax softmaxes[kCount];
    float sums[kCount];
  };

  // Those past the last are hidden.
  template <int kCount>
  __device__ Pieces<kCount> Load(uint32_t first, uint32_t apart) const {
    Pieces<kCount> loaded;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const uint32_t piece = first + i * apart;
      const bool exists = piece < args_.pieces;
      loaded.softmaxes[i] = exists ? softmaxes_[piece] : Softmax{kHidden, 0};
      loaded.sums[i] = exists ? sums_[piece * Columns()] : 0;
    }
    return loaded;
  }

  // The greatest score. The whole warp calls this.
  __device__ float Max() const {
    float max = kHidden;
#pragma unroll 8
    for (uint32_t piece = Lane(); piece < args_.pieces; piece += cuda::kWarp) {
      max = lanes::MaxOrNaN(max, softmaxes_[piece].max);
    }
    return cuda::WarpReduce(
        max, [](float a, float b) { return lanes::MaxOrNaN(a, b); });
  }

  __device__ void Store(const Partial& all, float max) const {
    if (out_ != nullptr) {
      cuda::StoreAs<T>(max == kHidden ? 0 : all.sum / all.total, out_);
    }
  }

  // For up to kWarps pieces, where each chain has just one.
  __device__ void MergeFew() const {
    const Pieces<kWarps> pieces = Load<kWarps>(0, 1);
    float max = kHidden;
    for (const Softmax& each : pieces.softmaxes) {
      max = lanes::MaxOrNaN(max, each.max);
    }
    Partial all;
    pieces.AddTo(all, max);
    Store(all, max);
  }

 private:
  __device__ uint32_t Columns() const {
    return args_.column_warps.divisor * cuda::kWarp;
  }

  const Arguments& args_;
  const Softmax* softmaxes_;
  const float* sums_;
  std::byte* out_;
};

// Each warp of the block adds one chain.
template <class T, int kInFlight>
__device__ __forceinline__ void MergeChains(const Arguments& args,
                                            const Column<T>& column) {
  __shared__ float2 chains[kWarps][cuda::kWarp];
  auto pieces = column.template Load<kInFlight>(Warp(), kWarps);
  const float max = column.Max();
  Partial chain;
  pieces.AddTo(chain, max);
  for (uint32_t first = Warp() + kInFlight * kWarps; first < args.pieces;
       first += kInFlight * kWarps) {
    column.template Load<kInFlight>(first, kWarps).AddTo(chain, max);
  }
  chains[Warp()][Lane()] = {chain.total, chain.sum};
  __syncthreads();
  if (Warp() != 0) return;
  Partial all;
  for (const auto& each : chains) {
    all.total += each[Lane()].x;
    all.sum += each[Lane()].y;
  }
  column.Store(all, max);
}

}  // namespace gemops::attention

#endif  // GEMOPS_ENGINES_ATTENTION_CUDA_MERGE_CUH_
