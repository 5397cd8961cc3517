// The ring of stages through which a block's weights pass. It is filled whole
// stages ahead of the one that is being read, on into the block's later tiles.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_RING_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_RING_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/matvec/cuda/stages.cuh"

namespace gemops::matvec {

// Where a block is in its work. Joined products take turns at each tile; the
// tiles of others follow one another.
template <int kJoined>
class Cursor {
 public:
  __device__ Cursor(const Arguments& args, uint32_t steps)
      : args_(args), steps_(steps) {
    FindProduct();
  }

  __device__ bool is_done() const {
    return tile_ >= args_.tile_ends[kJoined > 0 ? 0 : kMostProducts - 1];
  }
  __device__ uint32_t step() const { return step_; }
  __device__ int index() const { return index_; }
  __device__ const Product& product() const { return args_.products[index_]; }
  __device__ uint32_t first_output() const {
    const bool follows = kJoined == 0 && index_ > 0;
    return (tile_ - (follows ? args_.tile_ends[index_ - 1] : 0)) * kTileOutputs;
  }

  __device__ void Advance() {
    if (++step_ < steps_) return;
    step_ = 0;
    if constexpr (kJoined > 0) {
      if (++index_ < kJoined) return;
      index_ = 0;
    }
    tile_ += gridDim.x;
    FindProduct();
  }

 private:
  __device__ void FindProduct() {
    if constexpr (kJoined == 0) {
      index_ = 0;
      for (int i = 0; i + 1 < kMostProducts; ++i) {
        index_ += tile_ >= args_.tile_ends[i];
      }
    }
  }

  const Arguments& args_;
  uint32_t steps_;
  uint32_t tile_ = blockIdx.x;
  uint32_t step_ = 0;
  int index_ = 0;
};

// The two ways to fill a stage. All of the block's threads call each member:
//   Prefetch(cursor)      has L2 fetch that step's weights;
//   Copy(cursor, stage)   starts copying them, unless the cursor is done;
//   Await(stage)          waits for the oldest stage;
//   AwaitReaders()        waits until that may be overwritten.

// Each warp copies its own share.
template <class Stage>
class CopyByWarps {
 public:
  __device__ CopyByWarps(const Arguments& args, std::byte* memory)
      : args_(args), stage_(args), memory_(memory + Stage::ShareOffset()) {}

  template <class Cursor>
  __device__ void Prefetch(const Cursor& at) {
    Visit(at, [](bool is_wanted, const std::byte* from, uint32_t) {
      if (is_wanted) cuda::Prefetch(from);
    });
  }

  template <class Cursor>
  __device__ void Copy(const Cursor& at, uint32_t stage) {
    if (!at.is_done()) {
      Visit(at, [&](bool is_wanted, const std::byte* from, uint32_t offset) {
        cuda::CopyAsyncOrZero(is_wanted, from,
                              memory_ + stage * kStageBytes + offset);
      });
    }
    cuda::CommitCopies();
  }

  __device__ void Await(uint32_t) const {
    static_assert(kMostStages == 3);
    if (args_.stages == 3) {
      cuda::AwaitCopies<2>();
    } else if (args_.stages == 2) {
      cuda::AwaitCopies<1>();
    } else {
      cuda::AwaitCopies<0>();
    }
    cuda::SyncWarp();
  }

  __device__ void AwaitReaders() const { cuda::SyncWarp(); }

 private:
  template <class Cursor, class Function>
  __device__ void Visit(const Cursor& at, Function visit) {
    if (at.step() == 0) stage_.Aim(at.product(), at.first_output());
    stage_.Visit(at.step(), visit);
  }

  const Arguments& args_;
  Stage stage_;
  std::byte* memory_;
};

// TMA copies each row of a RowStage. With CopyByWarps, a multiprocessor's other
// loads, even those of the next kernel, queue behind the weights.
template <int kBits>
class CopyInBulk {
 public:
  __device__ CopyInBulk(const Arguments& args, std::byte* memory)
      : row_bytes_(args.inputs * kBits / 8),
        memory_(cuda::SharedAddress(memory)) {
    __shared__ uint64_t mbarriers[kMostStages];
    mbarriers_ = cuda::SharedAddress(mbarriers);
    if (threadIdx.x < kMostStages) cuda::InitMbarrier(MbarrierOf(threadIdx.x));
    __syncthreads();
  }

  template <class Cursor>
  __device__ void Prefetch(const Cursor& at) {
    if (at.step() == 0) Aim(at);
    if (OwnRow() < rows_) {
      cuda::PrefetchBulk(reinterpret_cast<uintptr_t>(From(at)), BytesOf(at));
    }
  }

  template <class Cursor>
  __device__ void Copy(const Cursor& at, uint32_t stage) {
    if (at.is_done()) return;
    if (at.step() == 0) Aim(at);
    if (OwnRow() >= rows_) return;
    if (threadIdx.x == 0) {
      cuda::ArriveExpecting(MbarrierOf(stage), rows_ * BytesOf(at));
    }
    cuda::CopyBulk(From(at),
                   memory_ + stage * kStageBytes +
                       RowStage<kBits>::OffsetOf(OwnRow(), 0, 0),
                   BytesOf(at), MbarrierOf(stage), hint_);
  }

  __device__ void Await(uint32_t stage) {
    cuda::AwaitPhase(MbarrierOf(stage), parities_ >> stage & 1);
    parities_ ^= 1 << stage;
  }

  __device__ void AwaitReaders() const { __syncthreads(); }

 private:
  __device__ uint32_t MbarrierOf(uint32_t stage) const {
    return mbarriers_ + stage * sizeof(uint64_t);
  }

  template <class Cursor>
  __device__ uint32_t BytesOf(const Cursor& at) const {
    return min(row_bytes_ - at.step() * kStepBytes, uint32_t{kStepBytes});
  }

  // A warp starts its copies one by one, so each warp takes only a few rows.
  static __device__ uint32_t OwnRow() { return Lane() * kWarps + Warp(); }

  template <class Cursor>
  __device__ void Aim(const Cursor& at) {
    rows_ = min(static_cast<uint32_t>(at.product().outputs) - at.first_output(),
                uint32_t{kTileOutputs});
    row_ = at.product().weight.At(at.first_output() + OwnRow(), 0);
  }

  template <class Cursor>
  __device__ const std::byte* From(const Cursor& at) const {
    return row_ + at.step() * kStepBytes;
  }

  const std::byte* row_;
  uint32_t rows_;  // How many of the tile's outputs exist.
  uint32_t row_bytes_;
  uint32_t memory_;
  uint32_t mbarriers_;
  uint32_t parities_ = 0;  // Of each stage's next phase.
  // A weight is read once, so it should not push anything else out of L2.
  uint64_t hint_ = cuda::EvictionHint(/*evicts_first=*/true);
};

template <class Stage, int kJoined>
class Ring {
 public:
  __device__ Ring(const Arguments& args, uint32_t steps, std::byte* memory)
      : args_(args),
        ahead_(args, steps),
        copier_(args, memory),
        memory_(memory) {}

  // Has L2 fetch what Fill() would copy. Since L2 is coherent, that is safe
  // even while an earlier kernel may be writing the weights.
  __device__ void Prefetch() {
    Cursor<kJoined> at = ahead_;
#pragma unroll 1
    for (uint32_t i = 0; i < args_.stages && !at.is_done(); ++i, at.Advance()) {
      copier_.Prefetch(at);
    }
  }

  __device__ void Fill() {
#pragma unroll 1
    for (uint32_t i = 0; i < args_.stages; ++i) CopyNext();
  }

  // Waits for the oldest stage, and returns this warp's share of it.
  __device__ const std::byte* Await() {
    copier_.Await(oldest_);
    return memory_ + oldest_ * kStageBytes + Stage::ShareOffset();
  }

  // Copies the next stage over that one, once it has been read.
  __device__ void Refill() {
    copier_.AwaitReaders();
    CopyNext();
  }

 private:
  __device__ void CopyNext() {
    copier_.Copy(ahead_, oldest_);
    if (++oldest_ == args_.stages) oldest_ = 0;
    if (ahead_.is_done()) return;
    if (Stage::kHasScales && ahead_.step() == 0) PrefetchScales();
    ahead_.Advance();
  }

  // A tile's scales are read only one step ahead, so L2 should have them.
  __device__ void PrefetchScales() const {
    constexpr uint32_t kThreadsPerOutput = cuda::kThreads / kTileOutputs;
    constexpr uint32_t kGroupsApart = 16;
    const uint32_t output =
        ahead_.first_output() + threadIdx.x / kThreadsPerOutput;
    const uint32_t group = threadIdx.x % kThreadsPerOutput * kGroupsApart;
    if (output < ahead_.product().outputs &&
        group < args_.group.Divide(args_.inputs)) {
      cuda::Prefetch(ahead_.product().scales.At(output, group));
    }
  }

  const Arguments& args_;
  Cursor<kJoined> ahead_;
  std::conditional_t<cuda::kHasBulkCopies && Stage::kRowBits != 0,
                     CopyInBulk<Stage::kRowBits>, CopyByWarps<Stage>>
      copier_;
  std::byte* memory_;
  uint32_t oldest_ = 0;
};

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_RING_CUH_
