// Attention over the pieces of the cache; see kernels.h.

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/engines/attention/cuda/merge.cuh"
#include "gemops/engines/attention/cuda/rows.cuh"

namespace gemops::attention {
namespace {

using cuda::kWarp;

// A block's pieces, and its tile of rows.
struct Place {
  __device__ Place(const Arguments& args, int tile_rows) {
    const uint32_t tile_of_all = args.splits.Divide(blockIdx.x);
    const uint32_t head_of_all = args.tiles.Divide(tile_of_all);
    const uint32_t before =
        (tile_of_all - head_of_all * args.tiles.divisor) * tile_rows;
    piece = blockIdx.x - tile_of_all * args.splits.divisor;
    batch = args.cache_head_count.Divide(head_of_all);
    head = head_of_all - batch * args.cache_heads;
    first_row = head * args.shared_rows.divisor + before;
    first_of_all = head_of_all * args.shared_rows.divisor + before;
    rows = min(args.shared_rows.divisor - before, tile_rows);
  }

  uint32_t piece;  // Its first.
  uint32_t batch;
  uint32_t head;  // Of the cache.
  // The tile's first row within its batch entry, and among all rows.
  uint32_t first_row;
  uint32_t first_of_all;
  int rows;
};

template <class T, class Products>
class Block {
 public:
  static constexpr int kWidth = Products::kWidth;
  static constexpr int kRows = TileRows(kWidth);

  struct Shared {
    alignas(16) Products::QueryRow queries[kRows];
    // What each warp has found.
    alignas(16) Softmax softmaxes[kRows][kWarps];
    alignas(16) Products::SumRow sums[kWarps][kRows];
  };

  __device__ Block(const Arguments& args, Shared& shared)
      : args_(args),
        shared_(shared),
        at_(args, kRows),
        query_(QueryOf(min(Quad(), at_.rows - 1))),
        mask_(Strided::Row(args.mask, at_.batch, query_.head, query_.index)),
        products_(args, at_.batch, at_.head, at_.rows) {}

  __device__ void Run() {
    products_.MoveTo(FirstOf(at_.piece));
    if (args_.speculates) products_.Prefetch();
    Job job = JobAt(Warp());
    cuda::AwaitPriorKernel();

    // All of these loads are in flight together.
    uint32_t mask[kScores];
    LoadMask(at_.piece, mask);
    if (args_.speculates) products_.Load();
    bool has_appended = false;
#pragma unroll 1
    for (int index = Warp(); index < JobCount(); index += kWarps) {
      if (index >= kWarps) job = JobAt(index);
      has_appended |= Do(job);
    }
    bool is_loaded = !__syncthreads_or(has_appended) && args_.speculates;

    // While one piece is being loaded, the one before it is stored.
    const uint32_t apart = args_.splits.divisor;
#pragma unroll 1
    for (uint32_t piece = at_.piece;; piece += apart, is_loaded = false) {
      float scores[kScores];
      const uint32_t live =
          piece < args_.pieces ? DecodeMask(piece, mask, scores) : 0;
      const bool is_hidden = cuda::WarpAll(live == 0);
      products_.MoveTo(FirstOf(piece));
      if (!is_hidden && !is_loaded) products_.Load();
      if (piece != at_.piece) {
        __syncthreads();
        StorePartials(piece - apart);
        if (piece >= args_.pieces) break;
        __syncthreads();
      }
      if (piece + apart < args_.pieces) LoadMask(piece + apart, mask);
      Softmax softmax = {kHidden, 0};
      if (!is_hidden) {
        softmax = Exponentiate(live, scores);
        products_.Weigh(scores, live, shared_.sums[Warp()]);
      }
      if (InQuad() == 0 && Quad() < at_.rows) {
        shared_.softmaxes[Quad()][Warp()] = softmax;
      }
      products_.Forget();
    }
    if (args_.merges) Merge();
  }

 private:
  static constexpr int kScores = Products::kScores;

  // This warp's first position in a piece.
  static __device__ int FirstOf(uint32_t piece) {
    return (piece * kWarps + Warp()) * Products::kPositions;
  }

  struct Query {
    uint32_t head;
    uint32_t index;
  };

  // A row for a warp to copy: a query, or else a new key or value.
  struct Job {
    Strided from;
    Strided cos;
    Strided sin;
    Strided to;  // For a new row, the cache's first.
    int64_t position_stride;
    int width;
    int new_row;  // Which one; or -1 for a query.
  };

  __device__ Query QueryOf(int row) const {
    const uint32_t head = args_.query_count.Divide(at_.first_row + row);
    return {head, at_.first_row + row - head * args_.queries};
  }

  __device__ int JobCount() const {
    return at_.rows + (args_.new_keys.data != nullptr ? 2 * args_.queries : 0);
  }

  __device__ Job JobAt(int index) const {
    Job job = {.width = args_.width, .new_row = -1};
    uint32_t query = 0;
    bool is_value = false;
    if (index < at_.rows) {
      const Query own = QueryOf(index);
      query = own.index;
      job.from = Strided::Row(args_.query, at_.batch, own.head, query);
      job.to = {reinterpret_cast<std::byte*>(shared_.queries[index]),
                sizeof(T)};
    } else {
      query = job.new_row = (index - at_.rows) / 2;
      is_value = (index - at_.rows) % 2 == 1;
      const Heads& cache = is_value ? args_.values : args_.keys;
      job.from = Strided::Row(is_value ? args_.new_values : args_.new_keys,
                              at_.batch, at_.head, query);
      job.to = Strided::Row(cache, at_.batch, at_.head, 0);
      job.position_stride = cache.row_stride;
    }
    if (is_value) {
      job.width = args_.value_width;
    } else {
      job.cos = Strided::Row(args_.cos, at_.batch, 0, query);
      job.sin = Strided::Row(args_.sin, at_.batch, 0, query);
    }
    return job;
  }

  __device__ int64_t PositionOfNew(int row) const {
    return cuda::LoadAs<int64_t, int64_t>(
        args_.positions.Row(at_.batch, 0, row));
  }

  // Returns whether it has written to one of this block's pieces. The blocks of
  // other tiles write the same bits there.
  __device__ bool Do(Job job) const {
    RowCopy<T, kWidth> copy;
    copy.Load(job.from, job.cos, job.sin, job.width);
    if (job.new_row >= 0) {
      const int64_t position = PositionOfNew(job.new_row);
      if (static_cast<uint64_t>(position) >= args_.length) {
        if (at_.piece == 0 && Lane() == 0) {
          cuda::ReportBadIndex(args_.bad_index);
        }
        return false;
      }
      const uint32_t piece =
          static_cast<uint32_t>(position) / (kWarps * Products::kPositions);
      if (piece - args_.splits.Divide(piece) * args_.splits.divisor !=
          at_.piece) {
        return false;
      }
      // Of several rows with one position, the last is written.
#pragma unroll 1
      for (int later = job.new_row + 1; later < args_.queries; ++later) {
        if (PositionOfNew(later) == position) return false;
      }
      job.to.data += position * job.position_stride;
    }
    copy.Store(job.to);
    return job.new_row >= 0;
  }

  template <class Element>
  __device__ void LoadMaskOf(uint32_t piece, uint32_t (&bits)[kScores]) const {
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      bits[i] = cuda::LoadPack<Element, 1>(
          mask_.At(min(FirstOf(piece) + PositionOf(i), args_.length - 1)));
    }
  }

  // The bits of the mask at this lane's scores. No mask is one of trues.
  __device__ void LoadMask(uint32_t piece, uint32_t (&bits)[kScores]) const {
    if (args_.mask.data == nullptr) {
      for (uint32_t& each : bits) each = 1;
    } else if (args_.mask_dtype == DType::kBool) {
      LoadMaskOf<uint8_t>(piece, bits);
    } else if (args_.mask_dtype == DType::kFloat32) {
      LoadMaskOf<float>(piece, bits);
    } else {
      LoadMaskOf<T>(piece, bits);
    }
  }

  // Finds what the mask adds to each score, and returns a bit for each that is
  // live.
  __device__ uint32_t DecodeMask(uint32_t piece,
                                 const uint32_t (&bits)[kScores],
                                 float (&biases)[kScores]) const {
    const int end =
        args_.is_causal ? min(query_.index + 1, args_.length) : args_.length;
    uint32_t live = 0;
    if (args_.mask.data == nullptr || args_.mask_dtype == DType::kBool) {
#pragma unroll
      for (int i = 0; i < kScores; ++i) {
        biases[i] = 0;
        if (bits[i] != 0 && FirstOf(piece) + PositionOf(i) < end) {
          live |= 1 << i;
        }
      }
      return live;
    }
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      biases[i] = args_.mask_dtype == DType::kFloat32
                      ? cuda::BitCast<float>(bits[i])
                      : cuda::Decode<float, T>(bits[i]);
      if (biases[i] != kHidden && FirstOf(piece) + PositionOf(i) < end) {
        live |= 1 << i;
      }
    }
    return live;
  }

  // Turns the biases into the exponentials of the scores, relative to the
  // greatest that the row has in this warp.
  __device__ Softmax Exponentiate(uint32_t live,
                                  float (&scores)[kScores]) const {
    float dots[kScores];
    products_.Score(shared_.queries, dots);
    Softmax softmax = {kHidden, 0};
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      scores[i] =
          (live >> i & 1) != 0 ? dots[i] * args_.scale + scores[i] : kHidden;
      softmax.max = lanes::MaxOrNaN(softmax.max, scores[i]);
    }
    softmax.max = cuda::WarpReduce<cuda::Butterfly::kDoubling>(
        softmax.max, [](float a, float b) { return lanes::MaxOrNaN(a, b); }, 4);
    const float origin = softmax.max == kHidden ? 0 : softmax.max;
#pragma unroll
    for (float& score : scores) {
      score = lanes::ApproximateExp(score - origin);
      softmax.total += score;
    }
    softmax.total = cuda::WarpReduce<cuda::Butterfly::kDoubling>(
        softmax.total, [](float a, float b) { return a + b; }, 4);
    return softmax;
  }

  // Adds up the warps' sums. A thread takes two columns of a row.
  __device__ void StorePartials(uint32_t piece) const {
    const uint32_t columns = args_.column_warps.divisor * kWarp;
    const uint32_t column = threadIdx.x % (kWidth / 2) * 2;
    if (column >= columns) return;
#pragma unroll 1
    for (int row = threadIdx.x / (kWidth / 2); row < at_.rows;
         row += cuda::kThreads / (kWidth / 2)) {
      float max = kHidden;
      for (const Softmax& each : shared_.softmaxes[row]) {
        max = lanes::MaxOrNaN(max, each.max);
      }
      Partial both[2];
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) {
        const auto sums =
            *reinterpret_cast<const float2*>(&shared_.sums[warp][row][column]);
        both[0].Add(shared_.softmaxes[row][warp], sums.x, max);
        both[1].Add(shared_.softmaxes[row][warp], sums.y, max);
      }
      const size_t at = size_t{at_.first_of_all + row} * args_.pieces + piece;
      if (column == 0) args_.softmaxes[at] = {max, both[0].total};
      *reinterpret_cast<float2*>(args_.sums + at * columns + column) = {
          both[0].sum, both[1].sum};
    }
  }

  __device__ void Merge() const {
    const uint32_t pieces = args_.pieces;
    if (pieces == 1) {
      __syncthreads();
    } else if constexpr (cuda::kHasClusters) {
      cuda::SyncCluster();
    }
    const uint32_t warps = args_.column_warps.divisor;
#pragma unroll 1
    for (uint32_t i = Warp() * pieces + at_.piece; i < at_.rows * warps;
         i += kWarps * pieces) {
      Column<T>(args_, at_.first_of_all * warps + i).MergeFew();
    }
  }

  const Arguments& args_;
  Shared& shared_;
  const Place at_;
  const Query query_;   // This lane's.
  const Strided mask_;  // Its row.
  Products products_;
};

template <class T, class Products>
__global__ void __launch_bounds__(cuda::kThreads,
                                  sizeof(Products) > 512 ? 1 : kResidentBlocks)
    AttendPieces(const __grid_constant__ Arguments args) {
  __shared__ typename Block<T, Products>::Shared shared;
  Block<T, Products>(args, shared).Run();
}

template <class T>
__global__ void __launch_bounds__(cuda::kThreads)
    MergePieces(const __grid_constant__ Arguments args) {
  // This kernel is too short to hide the start of the next.
  cuda::ReleaseNextKernel();
  const bool are_few = args.pieces <= kWarps;
  const uint32_t index = are_few ? blockIdx.x * kWarps + Warp() : blockIdx.x;
  const Column<T> column(args, index);
  cuda::AwaitPriorWrites();
  if (args.pieces > 4 * kWarps) {
    MergeChains<T, 16>(args, column);
  } else if (!are_few) {
    MergeChains<T, 4>(args, column);
  } else if (index < args.batch * args.heads * args.queries *
                         args.column_warps.divisor) {
    column.MergeFew();
  }
}

template <class T>
const void* PieceKernelOf(int most_width, bool has_vectors) {
  void (*kernel)(Arguments) = AttendPieces<T, ScalarProducts<T>>;
  if constexpr (lanes::kIsHalf<T>) {
    if (has_vectors) kernel = AttendPieces<T, TensorCoreProducts<T, 256>>;
    if (most_width == 128) kernel = AttendPieces<T, TensorCoreProducts<T, 128>>;
    if (most_width == 64) kernel = AttendPieces<T, TensorCoreProducts<T, 64>>;
  }
  return reinterpret_cast<const void*>(kernel);
}

}  // namespace

const void* PieceKernel(DType dtype, int most_width, bool has_vectors) {
  if (dtype == DType::kFloat32) {
    return PieceKernelOf<float>(most_width, has_vectors);
  }
  if (dtype == DType::kFloat16) {
    return PieceKernelOf<Float16>(most_width, has_vectors);
  }
  return PieceKernelOf<BFloat16>(most_width, has_vectors);
}

const void* MergeKernel(DType dtype) {
  void (*kernel)(Arguments) = MergePieces<float>;
  if (dtype == DType::kFloat16) kernel = MergePieces<Float16>;
  if (dtype == DType::kBFloat16) kernel = MergePieces<BFloat16>;
  return reinterpret_cast<const void*>(kernel);
}

}  // namespace gemops::attention
