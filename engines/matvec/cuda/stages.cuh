// How a warp copies its share of a tile of weights into shared memory.
//
// A tile's inputs are cut into runs, which the block's warps take in turn. A
// run has 2 KiB of weights, and a stage has two for each warp. So the order of
// a sum follows from its length alone. What lies past an edge becomes zeros,
// except where TMA fills the stage, which leaves it stale.
//
// Each class has these members:
//   Aim(product, first)   turns to the tile that begins at that output;
//   Visit(step, copy)     calls copy(is_wanted, from, offset) for each of this
//                         lane's vectors, with its offset in the warp's share;
//   ShareOffset()         says where that share starts in a stage.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_STAGES_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_STAGES_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/matvec/cuda/kernels.h"

namespace gemops::matvec {

inline constexpr int kRuns = 2;
inline constexpr int kRunBytes = kTileOutputs * kStepBytes / kWarps / kRuns;
// What one output has of a run.
inline constexpr int kLineBytes = kRunBytes / kTileOutputs;
inline constexpr int kVectorsPerRun =
    kRunBytes / cuda::kVectorBytes / cuda::kWarp;

using cuda::InQuad;
using cuda::Lane;
using cuda::Quad;
using cuda::Warp;

// Which of a tile's runs a warp has in that place of a step.
__device__ __forceinline__ uint32_t RunAt(uint32_t step, int place) {
  return (step * kRuns + place) * kWarps + Warp();
}

// For weights of kBits that are dense along the inputs. A stage has a row for
// each output, so TMA can fill it too.
template <int kBits>
class RowStage {
 public:
  static constexpr int kRunInputs = kLineBytes * 8 / kBits;
  static constexpr bool kHasScales = kBits <= 8;
  static constexpr int kRowBits = kBits;

  static __device__ uint32_t ShareOffset() { return Warp() * kLineBytes; }
  static constexpr uint32_t OffsetOf(uint32_t output, uint32_t run,
                                     uint32_t vector) {
    return output * (kStageBytes / kTileOutputs) + run * kWarps * kLineBytes +
           vector * cuda::kVectorBytes;
  }

  __device__ explicit RowStage(const Arguments& args)
      : row_bytes_(args.inputs * kBits / 8) {}

  __device__ void Aim(const Product& product, uint32_t first) {
    stride_ = product.weight.row_stride;
    row_ = product.weight.data + (first + Lane() / 8) * stride_;
    outputs_left_ = static_cast<int32_t>(product.outputs) - first - Lane() / 8;
  }

  template <class Copy>
  __device__ void Visit(uint32_t step, Copy copy) const {
#pragma unroll
    for (int i = 0; i < kRuns * kVectorsPerRun; ++i) {
      const int run = i % kRuns;
      const int later = i / kRuns * 4;
      const uint32_t start =
          RunAt(step, 0) * kLineBytes + Lane() % 8 * cuda::kVectorBytes;
      constexpr int kBetweenRuns = kWarps * kLineBytes;
      copy(later < outputs_left_ && start + run * kBetweenRuns < row_bytes_,
           row_ + start + later * stride_ + run * kBetweenRuns,
           OffsetOf(Lane() / 8 + later, run, Lane() % 8));
    }
  }

 private:
  uint32_t row_bytes_;
  const std::byte* row_;
  int64_t stride_;
  int32_t outputs_left_;
};

// For weights that are dense along the outputs. A run has a column of the tile
// for each input.
template <class T>
class ColumnStage {
 public:
  static constexpr int kColumnBytes = kTileOutputs * sizeof(T);
  static constexpr int kRunInputs = kRunBytes / kColumnBytes;
  static constexpr bool kHasScales = false;
  static constexpr int kRowBits = 0;

  static __device__ uint32_t ShareOffset() {
    return Warp() * kRuns * kRunBytes;
  }

  __device__ explicit ColumnStage(const Arguments& args)
      : inputs_(args.inputs) {}

  __device__ void Aim(const Product& product, uint32_t first) {
    const uint32_t output =
        first + Lane() % kVectors * (kTileOutputs / kVectors);
    stride_ = product.weight.column_stride;
    column_ = product.weight.data + size_t{output} * sizeof(T);
    has_outputs_ = output < product.outputs;
  }

  template <class Copy>
  __device__ void Visit(uint32_t step, Copy copy) const {
#pragma unroll
    for (int i = 0; i < kRuns * kVectorsPerRun; ++i) {
      const uint32_t input =
          RunAt(step, i / kVectorsPerRun) * kRunInputs +
          (i % kVectorsPerRun * cuda::kWarp + Lane()) / kVectors;
      copy(has_outputs_ && input < inputs_, column_ + input * stride_,
           (i * cuda::kWarp + Lane()) * cuda::kVectorBytes);
    }
  }

 private:
  static constexpr int kVectors = kColumnBytes / cuda::kVectorBytes;

  uint32_t inputs_;
  const std::byte* column_;
  int64_t stride_;
  bool has_outputs_;
};

// For weights that are not in vectors, and are read where they lie.
struct NoStage {
  static constexpr int kRunInputs = 32;
  static constexpr bool kHasScales = false;
  static constexpr int kRowBits = 0;

  static __device__ uint32_t ShareOffset() {
    return Warp() * kRuns * kRunBytes;
  }

  __device__ explicit NoStage(const Arguments&) {}
  __device__ void Aim(const Product&, uint32_t) {}
  template <class Copy>
  __device__ void Visit(uint32_t, Copy) const {}
};

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_STAGES_CUH_
