// How a warp multiplies its share of a stage with the input: one class for each
// Layout. A chunk is half a run. A reader has these members:
//   Stage                   the class that copies its weights;
//   Fetch(input, cursor)    starts loading what else that step needs;
//   Take(share, step)       loads the weights of the step that was fetched;
//   Add(input, step)        adds their products to its sums;
//   Spill(totals)           stores the warp's sums, and starts again from zero.
// The next step's Fetch() comes between Take() and Add(), to hide its latency.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_READER_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_READER_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/matvec/cuda/stages.cuh"

namespace gemops::matvec {

inline constexpr int kChunks = 2 * kRuns;

using Input = Matrix<const std::byte>;

template <class P>
__device__ __forceinline__ P LoadIf(bool is_wanted, const std::byte* from) {
  return is_wanted ? *reinterpret_cast<const P*>(from) : P{};
}

// What all readers share.
template <class ItsStage>
class Reader {
 public:
  using Stage = ItsStage;

  __device__ explicit Reader(const Arguments& args) : args_(args) {}

 protected:
  static constexpr int kChunkInputs = Stage::kRunInputs / 2;

  // How many inputs one of a warp's chunks lies after its first.
  static constexpr uint32_t OffsetOf(int chunk) {
    return (chunk / 2 * 2 * kWarps + chunk % 2) * kChunkInputs;
  }

  static __device__ uint32_t StartOf(uint32_t step, int chunk) {
    return RunAt(step, 0) * Stage::kRunInputs + OffsetOf(chunk);
  }

  // The first of this lane's inputs there, if a quad's lanes share them.
  static __device__ uint32_t OwnStart(uint32_t step, int chunk) {
    return StartOf(step, chunk) + InQuad() * (kChunkInputs / 4);
  }

  __device__ bool Has(uint32_t input) const {
    return input < static_cast<uint32_t>(args_.inputs);
  }

  // For a RowStage. Vector i has chunk i / 2, of the quad's output or else of
  // the one 8 further. Past the inputs' end it is zeros if kClears, or else
  // stale.
  template <bool kClears = true>
  __device__ void TakeRows(const std::byte* share, uint32_t step,
                           uint4 (&vectors)[2 * kChunks]) const {
#pragma unroll
    for (int i = 0; i < 2 * kChunks; ++i) {
      vectors[i] =
          LoadIf<uint4>(!kClears || Has(OwnStart(step, i / 2)),
                        share + Stage::OffsetOf(Quad() + i % 2 * 8, i / 4,
                                                i / 2 % 2 * 4 + InQuad()));
    }
  }

  // Past the last output, a quad repeats that.
  template <class Cursor>
  static __device__ uint32_t OwnOutput(const Cursor& at, int half) {
    return min(at.first_output() + 8 * half + Quad(),
               static_cast<uint32_t>(at.product().outputs) - 1);
  }

  const Arguments& args_;
};

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_READER_CUH_
