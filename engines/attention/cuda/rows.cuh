// What a block does before it attends: it copies its query rows into shared
// memory, and the new keys and values into the cache, rotating some of them.

#ifndef GEMOPS_ENGINES_ATTENTION_CUDA_ROWS_CUH_
#define GEMOPS_ENGINES_ATTENTION_CUDA_ROWS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/attention/cuda/products.cuh"

namespace gemops::attention {

// A warp's copy of one row. A lane takes pairs of columns that are half the
// width apart, which are those that a rotation mixes.
template <class T, int kMost>
class RowCopy {
 public:
  // `cos` and `sin` have no data unless the row is rotated.
  __device__ void Load(Strided from, Strided cos, Strided sin, int width) {
    width_ = width;
    rotates_ = cos.data != nullptr;
    LoadColumns(from, own_);
    if (!rotates_) return;
    LoadColumns(cos, cos_);
    LoadColumns(sin, sin_);
  }

  __device__ void Store(Strided to) {
    if (rotates_) Rotate();
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      cuda::StorePack(own_[i], to.At(ColumnOf(i)));
    }
  }

 private:
  static constexpr int kCount = kMost / cuda::kWarp;
  using Bits = cuda::Pack<T, 1>;

  // Lanes that are left over repeat the last pair. The middle column of an odd
  // width is in two pairs.
  __device__ int ColumnOf(int i) const {
    return min(i / 2 * cuda::kWarp + Lane(), (width_ - 1) / 2) +
           i % 2 * (width_ / 2);
  }

  __device__ void LoadColumns(Strided from, Bits (&bits)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      bits[i] = cuda::LoadPack<T, 1>(from.At(ColumnOf(i)));
    }
  }

  static __device__ float Times(Bits a, Bits b) {
    const float exact = cuda::Decode<float, T>(a) * cuda::Decode<float, T>(b);
    return cuda::Decode<float, T>(cuda::Encode<T, 1>(&exact));
  }

  __device__ void Rotate() {
#pragma unroll
    for (int i = 0; i < kCount; i += 2) {
      const float first = Times(own_[i], cos_[i]) - Times(own_[i + 1], sin_[i]);
      const float second =
          Times(own_[i + 1], cos_[i + 1]) + Times(own_[i], sin_[i + 1]);
      own_[i] = cuda::Encode<T, 1>(&first);
      own_[i + 1] = cuda::Encode<T, 1>(&second);
    }
  }

  int width_;
  bool rotates_;
  Bits own_[kCount];
  Bits cos_[kCount];
  Bits sin_[kCount];
};

}  // namespace gemops::attention

#endif  // GEMOPS_ENGINES_ATTENTION_CUDA_ROWS_CUH_
