// Running a fused kernel inside the matvec engine's, as the Fusion of
// engines/matvec/cuda/tiles.cuh. Each part holds its kernel's arguments.

#ifndef GEMOPS_FUSE_CUDA_PRODUCTS_CUH_
#define GEMOPS_FUSE_CUDA_PRODUCTS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/matvec/cuda/tiles.cuh"
#include "gemops/fuse/cuda/walk.cuh"

namespace gemops::fuse {

// Every block computes the whole input for itself. Its threads share each row
// as they would in a kernel of their own, so the bits are the same.
template <class Kernel, class T, int kRank, int kInnerRank, int kWidth,
          int kPacks>
struct Prologue {
  using Base =
      RowWalk<typename Kernel::Args, kRank, kInnerRank, kWidth, kPacks>;

  // Only the first block makes the kernel's own stores.
  class Walk : public Base {
   public:
    __device__ Walk(const Kernel::Args& args, uint32_t first_row,
                    const matvec::Kept& kept)
        : Base(args, first_row), kept_(kept) {}

    template <class Value>
    __device__ void KeepAsInput(const Value& value) const {
#pragma unroll
      for (int k = 0; k < kPacks; ++k) {
        float lanes[kWidth];
        for (int e = 0; e < kWidth; ++e)
          lanes[e] = At<kPacks * kWidth>(value, k * kWidth + e);
        if (!this->wanted_[k]) continue;
        const uint32_t pack = k * this->group_size_ + this->lane_;
        cuda::StorePack(cuda::Encode<T, kWidth>(lanes),
                        kept_.At(this->row_, pack * kWidth));
      }
    }

    template <AccessPattern kPattern, uint32_t kVaryingAxes, class Value>
    __device__ void Store(int access, const Value& value) const {
      if (blockIdx.x == 0)
        Base::template Store<kPattern, kVaryingAxes>(access, value);
    }

    template <uint32_t kVaryingAxes, class Value>
    __device__ void StoreOnce(int access, const Value& value) const {
      if (blockIdx.x == 0)
        Base::template StoreOnce<kVaryingAxes>(access, value);
    }

    template <class Value>
    __device__ void StoreTotals(int access, const Value& total) const {
      if (blockIdx.x == 0) Base::StoreTotals(access, total);
    }

   private:
    const matvec::Kept& kept_;
  };

  __device__ matvec::Input Run(const matvec::Arguments&,
                               const matvec::Kept& kept) const {
#pragma unroll 1
    for (uint32_t row = 0; row < args.outer;
         row += args.group_size.Divide(cuda::kThreads)) {
      Walk walk(args, row, kept);
      Kernel::Run(walk);
      __syncthreads();
    }
    return {kept.data, kept.row_stride, kept.column_stride};
  }

  Kernel::Args args;
};

// A thread runs the map on the one element whose products it has.
template <class Kernel, int kRank, int kProducts>
struct Epilogue {
  static constexpr int kJoined = kProducts;

  class Walk : public MapWalk<typename Kernel::Args, kRank, 1, 1> {
   public:
    __device__ Walk(const Kernel::Args& args, uint32_t index,
                    const float* results)
        : Walk::MapWalk(args, index, index + 1), results_(results) {}

    // What a load of that product would have given.
    template <class T>
    __device__ Lanes<T, 1> Result(int product) const {
      return {Narrowed<T>(results_[product])};
    }

   private:
    const float* results_;
  };

  __device__ void Run(uint32_t index, const float* results) const {
    Walk walk(args, index, results);
    Kernel::Run(walk);
  }

  Kernel::Args args;
};

// These take a word each, as any arguments are whole words.
struct alignas(8) NoPrologue {
  __device__ matvec::Input Run(const matvec::Arguments& products,
                               const matvec::Kept& kept) const {
    return matvec::Unfused().Prologue(products, kept);
  }
};

struct alignas(8) NoEpilogue {
  static constexpr int kJoined = 0;

  __device__ void Run(uint32_t, const float*) const {}
};

// The argument of a generated kernel.
template <class Before, class After>
struct FusedProducts {
  static constexpr int kJoined = After::kJoined;

  __device__ matvec::Input Prologue(const matvec::Arguments&,
                                    const matvec::Kept& kept) const {
    return before.Run(products, kept);
  }
  __device__ void Epilogue(uint32_t index, const float* results) const {
    after.Run(index, results);
  }

  matvec::Arguments products;
  Before before;
  After after;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_PRODUCTS_CUH_
