// Scans along dense rows of any length, in one pass.
//
// A tile that starts inside a row needs that row's total over the earlier
// tiles. Those totals are merged in a tree of a fixed shape, so the order of
// the arithmetic never depends on which block finished first.

#include <algorithm>
#include <cstdint>

#include "gemops/engines/scan/cuda/states.cuh"

namespace gemops::scan {
namespace {

using cuda::kThreads;
using cuda::kWarp;

template <class S>
class Tree {
 public:
  using State = typename S::State;

  __device__ Tree(const RowArguments& args, S scanner)
      : tile_states_(args.tile_states), scanner_(scanner) {}

  // One warp of each tile calls this. It publishes `total`, the tile's total
  // for its last row. It returns the total of the tile's first row over the
  // `earlier` tiles that precede this one in that row.
  __device__ State Exchange(State total, uint32_t earlier) const {
    const uint32_t lane = threadIdx.x;
    Post(0, total);
    State before = scanner_.Identity();
    bool ends_node = true;
    uint32_t end = blockIdx.x;
    for (int level = 0; earlier > 0; ++level, earlier >>= kBranchBits) {
      const uint32_t siblings = earlier % kWarp;
      const int shift = level * kBranchBits;
      end -= siblings << shift;
      State nodes = lane < siblings
                        ? Await(level, end + ((lane + 1) << shift) - 1)
                        : scanner_.Identity();
#pragma unroll
      for (uint32_t apart = 1; apart < kWarp; apart *= 2) {
        nodes = scanner_.Merge(nodes, cuda::Shuffle(nodes, lane + apart));
      }
      before = scanner_.Merge(nodes, before);
      // Publishes a completed node before waiting on a higher level. Otherwise
      // each node would wait for the one before, in a serial chain.
      ends_node &= siblings == kWarp - 1;
      if (ends_node) Post(level + 1, total = scanner_.Merge(nodes, total));
    }
    return before;  // Only valid in lane 0.
  }

 private:
  using Words = cuda::WordsOf<State>;
  // Each 64-bit word holds 32 bits of a state and this ready flag, so no memory
  // fence is needed.
  static constexpr uint64_t kArrived = uint64_t{1} << 32;

  // The words that hold the total of the node at `level` whose last tile is
  // `tile`.
  __device__ volatile uint64_t* Box(int level, uint32_t tile) const {
    return tile_states_ + (size_t{gridDim.x} * level + tile) * Words::kCount;
  }

  __device__ void Post(int level, State state) const {
    if (threadIdx.x != 0) return;
    const auto words = cuda::BitCast<Words>(state);
    for (int i = 0; i < Words::kCount; ++i) {
      Box(level, blockIdx.x)[i] = kArrived | words.word[i];
    }
  }

  __device__ State Await(int level, uint32_t tile) const {
    Words words;
    while (true) {
      uint64_t all = kArrived;
      for (int i = 0; i < Words::kCount; ++i) {
        const uint64_t word = Box(level, tile)[i];
        words.word[i] = static_cast<uint32_t>(word);
        all &= word;
      }
      if (all != 0) return cuda::BitCast<State>(words);
      __nanosleep(100);
    }
  }

  uint64_t* const tile_states_;
  const S scanner_;
};

template <class T, class S>
struct RowScan;

// Each warp scans a contiguous run of the block's tile, in steps of one pack
// per thread.
template <class T, class S>
__global__ void __launch_bounds__(kThreads)
    ScanRows(const __grid_constant__ RowArguments args) {
  using State = typename S::State;
  constexpr int kWidth = RowScan<T, S>::kWidth;
  constexpr int kPacks = RowScan<T, S>::kPacks;
  constexpr uint32_t kRun = kWarp * kPacks * kWidth;
  const Scan& scan = args.scan;
  const S scanner = ScannerOf<S>(scan.scanner);
  const uint32_t lane = threadIdx.x % kWarp;
  const uint32_t warp = threadIdx.x / kWarp;
  const int64_t first = int64_t{blockIdx.x} * args.tile;
  const auto count = static_cast<int>(
      min(int64_t{args.tile}, scan.outer * scan.length - first));
  const auto start_of = [&](int p) {
    return warp * kRun + (p * kWarp + lane) * kWidth;
  };
  const auto part_of = [&](int p) -> Part {
    const int left = count - static_cast<int>(start_of(p));
    return {first + start_of(p), left, left >= kWidth && args.is_aligned};
  };

  cuda::AwaitPriorKernel();
  cuda::Pack<T, kWidth> packs[kPacks];
#pragma unroll
  for (int p = 0; p < kPacks; ++p) {
    packs[p] = LoadPart<T, kWidth>(scan.in, part_of(p));
  }

  // `entered` is the position of the tile's first element in its row.
  // `preceding(i)` is the number of elements before the tile's element i in its
  // row. If that row starts before the tile, the result may be too low, but it
  // still exceeds i.
  const int64_t entered = args.tile_states != nullptr ? first % scan.length : 0;
  const uint32_t period = args.period.divisor;
  const auto phase = static_cast<uint32_t>(
      max(period - (scan.length - entered), min(entered, int64_t{1})));
  const auto preceding = [&](uint32_t i) {
    return phase + i - args.period.Divide(phase + i) * period;
  };

  State states[kPacks][kWidth];
  State in_warp[kPacks];  // The total before each pack, within the warp's run.
  State carry = scanner.Identity();
#pragma unroll
  for (int p = 0; p < kPacks; ++p) {
    uint32_t behind = preceding(start_of(p));
    State own = scanner.Identity();
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      if (e > 0 && ++behind == period) {
        behind = 0;
        own = scanner.Identity();
      }
      const uint32_t i = start_of(p) + e;
      own = states[p][e] = scanner.Merge(
          own, scanner.Lift(cuda::Decode<cuda::Register<T>, T>(packs[p], e),
                            behind > i ? entered + i : behind));
    }
#pragma unroll
    for (uint32_t apart = 1; apart < kWarp; apart *= 2) {
      const State other = cuda::Shuffle(own, lane - apart);
      if (lane >= apart && behind >= apart * kWidth) {
        own = scanner.Merge(other, own);
      }
    }
    if (p > 0 && behind >= (lane + 1) * kWidth) own = scanner.Merge(carry, own);
    const State neighbour = cuda::Shuffle(own, lane - 1);
    in_warp[p] = lane > 0 ? neighbour : carry;
    carry = cuda::Shuffle(own, kWarp - 1);
  }

  __shared__ State of_warps[kThreads / kWarp];
  __shared__ State of_tiles;
  if (lane == 0) of_warps[warp] = carry;
  __syncthreads();
  // The total, over the runs of the first `warps` warps, of the row that the
  // last of those runs ends in.
  const auto total_of = [&](uint32_t warps) {
    State total = scanner.Identity();
#pragma unroll
    for (uint32_t w = 0; w < kThreads / kWarp; ++w) {
      if (w < warps && preceding(warps * kRun - 1) >= (warps - 1 - w) * kRun) {
        total = scanner.Merge(total, of_warps[w]);
      }
    }
    return total;
  };
  State in_tile = total_of(warp);
  if (args.tile_states != nullptr) {
    if (warp == 0) {
      constexpr uint32_t kTile = kThreads / kWarp * kRun;
      const State before = Tree<S>(args, scanner)
                               .Exchange(total_of(kThreads / kWarp),
                                         (entered + kTile - 1) / kTile);
      if (lane == 0) of_tiles = before;
    }
    __syncthreads();
    if (preceding(warp * kRun) > warp * kRun) {
      in_tile = scanner.Merge(of_tiles, in_tile);
    }
  }

#pragma unroll
  for (int p = 0; p < kPacks; ++p) {
    const uint32_t behind = preceding(start_of(p));
    const State before = behind > start_of(p) - warp * kRun
                             ? scanner.Merge(in_tile, in_warp[p])
                             : in_warp[p];
    const int continuing = behind > 0 ? static_cast<int>(period - behind) : 0;
    StoreResults<T, kWidth>(scan, scanner, part_of(p), [&](int e) {
      return e < continuing ? scanner.Merge(before, states[p][e])
                            : states[p][e];
    });
  }
}

template <class T, class S>
struct RowScan {
  static constexpr int kStateBytes = sizeof(typename S::State);
  static constexpr int kWidth = cuda::kPerVector<T>;
  // A thread's states take 32 registers.
  static constexpr int kPacks = 128 / (kWidth * kStateBytes);

  static ScanKernel Describe() {
    return {reinterpret_cast<const void*>(ScanRows<T, S>), kWidth, kPacks,
            kStateBytes};
  }
};

}  // namespace

ScanKernel RowKernel(DType dtype, Scanner scanner) {
  return KernelOf<RowScan>(dtype, scanner);
}

}  // namespace gemops::scan
