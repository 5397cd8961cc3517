// A warp's two products over its positions of a piece: the queries with the
// keys, and the shares of the softmax with the values.
//
// Each quad of lanes holds the scores of one row of the tile; the quads past
// its last row repeat that. A lane's score number i is that of PositionOf(i).
// Each class has these members:
//   Prefetch()                   may have L2 fetch the keys and values;
//   Load()                       may start loading them;
//   Forget()                     frees the registers that hold them;
//   Score(queries, dots)         finds the dot products;
//   Weigh(shares, live, sums)    stores each row's weighted sums of the values.
// `live` has a bit for each of the lane's scores that the mask does not hide.

#ifndef GEMOPS_ENGINES_ATTENTION_CUDA_PRODUCTS_CUH_
#define GEMOPS_ENGINES_ATTENTION_CUDA_PRODUCTS_CUH_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/engines/attention/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::attention {

using cuda::InQuad;
using cuda::Lane;
using cuda::Quad;
using cuda::Warp;

__device__ __forceinline__ int PositionOf(int score) {
  return score / 2 * 8 + 2 * InQuad() + score % 2;
}

// Evenly spaced things in memory. The host has checked that the stride fits 32
// bits, so an address takes one instruction.
struct Strided {
  static __device__ Strided Row(const Heads& heads, uint32_t batch,
                                uint32_t head, uint32_t row) {
    return {heads.Row(batch, head, row),
            static_cast<int32_t>(heads.column_stride)};
  }
  static __device__ Strided Rows(const Heads& heads, uint32_t batch,
                                 uint32_t head) {
    return {heads.Row(batch, head, 0), static_cast<int32_t>(heads.row_stride)};
  }

  __device__ std::byte* At(int32_t index) const {
    return data + int64_t{index} * stride;
  }

  std::byte* data;
  int32_t stride;
};

// A warp's part of the cache, and its shapes.
template <class T, int kItsWidth>
class Stretch {
 public:
  static constexpr int kWidth = kItsWidth;
  static constexpr int kPositions = WarpPositions(kWidth);
  static constexpr int kScores = kPositions / 4;

  // Rows in shared memory, with gaps that spread them over its banks.
  using QueryRow = T[kWidth + 64 / sizeof(T)];
  using SumRow = float[kWidth + 4];

  __device__ Stretch(const Arguments& args, uint32_t batch, uint32_t head,
                     int rows)
      : args_(args),
        keys_(Strided::Rows(args.keys, batch, head)),
        values_(Strided::Rows(args.values, batch, head)),
        rows_(rows) {}

  // Turns to the positions from `first` on.
  __device__ void MoveTo(int first) { first_ = first; }

 protected:
  // Past the cache's end these repeat its last row, which the mask then hides.
  __device__ const std::byte* Key(int position) const {
    return keys_.At(min(first_ + position, args_.length - 1));
  }
  __device__ const std::byte* Value(int position) const {
    return values_.At(min(first_ + position, args_.length - 1));
  }

  const Arguments& args_;
  Strided keys_;
  Strided values_;
  int first_;
  int rows_;
};

// For halves in aligned vectors. A lane simply takes consecutive columns, since
// any order will do that both operands share.
template <class T, int kWidth>
class TensorCoreProducts : public Stretch<T, kWidth> {
  using Base = Stretch<T, kWidth>;

 public:
  using Base::Base;
  using Base::kScores;

  __device__ void Prefetch() {
    ForEachVector([](bool is_wanted, const std::byte* from, uint4&) {
      if (is_wanted) cuda::Prefetch(from);
    });
  }

  __device__ void Load() {
    ForEachVector([](bool is_wanted, const std::byte* from, uint4& vector) {
      if (is_wanted) vector = cuda::LoadPack<T, 8>(from);
    });
  }

  __device__ void Forget() {
    ForEachVector([](bool, const std::byte*, uint4& vector) { vector = {}; });
  }

  // The queries are the top half of the 16 x 16 operand.
  __device__ void Score(const Base::QueryRow* queries,
                        float (&dots)[kScores]) const {
    float sums[kScores / 2][4] = {};
#pragma unroll
    for (int c = 0; c < kWidth / 32; ++c) {
      const int column = 32 * c + 8 * InQuad();
      const uint4 query =
          column < this->args_.width
              ? *reinterpret_cast<const uint4*>(
                    &queries[min(Quad(), this->rows_ - 1)][column])
              : uint4{};
#pragma unroll
      for (int i = 0; i < kScores / 2; ++i) {
        const uint4& key = key_vectors_[i][c];
        Multiply({query.x, 0, query.y, 0}, {key.x, key.y}, sums[i]);
        Multiply({query.z, 0, query.w, 0}, {key.z, key.w}, sums[i]);
      }
    }
    for (int i = 0; i < kScores; ++i) dots[i] = sums[i / 2][i % 2];
  }

  __device__ void Weigh(const float (&shares)[kScores], uint32_t live,
                        Base::SumRow* sums) const {
    // Each share goes in as a sum of halves, so that it keeps the precision of
    // float32. None of them is 0, which would turn an infinite value into NaN.
    Parts parts;
#pragma unroll
    for (int i = 0; i < kScores / 2; ++i) {
      float rest[] = {shares[2 * i], shares[2 * i + 1]};
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        const float most =
            part + 1 < kParts ? 1 - (kIsBrain ? 0x1p-7F : 0x1p-10F) : 1;
        const float pair[] = {rest[0] * most, rest[1] * most};
        parts[part][i] = cuda::Encode<T, 2>(pair);
        for (int e = 0; e < 2; ++e) {
          rest[e] -= cuda::Decode<float, T>(parts[part][i], e);
        }
      }
    }
    // A share of 0 would not hide a NaN either. So if the rows see different
    // positions, each takes a turn in which those hidden from it are zeros.
    if (cuda::WarpAll(live == cuda::Shuffle(live, InQuad()))) {
      return WeighRows(parts, live, 0, this->rows_, sums);
    }
#pragma unroll 1
    for (int row = 0; row < this->rows_; ++row) {
      WeighRows(parts, cuda::Shuffle(live, 4 * row + InQuad()), row, row + 1,
                sums);
    }
  }

 private:
  static constexpr int kSlab = 64;
  static constexpr bool kIsBrain = std::is_same_v<T, BFloat16>;
  static constexpr int kParts = kIsBrain ? 3 : 2;
  using Parts = uint32_t[kParts][kScores / 2];

  static __device__ void Multiply(const uint32_t (&a)[4],
                                  const uint32_t (&b)[2], float (&c)[4]) {
    cuda::MultiplyInWarp<kIsBrain>(a, b, c);
  }

  template <class Visitor>
  __device__ void ForEachVector(Visitor visit) {
#pragma unroll
    for (int i = 0; i < kScores / 2; ++i) {
      const std::byte* key =
          this->Key(8 * i + Quad()) + InQuad() * sizeof(uint4);
#pragma unroll
      for (int c = 0; c < kWidth / 32; ++c) {
        visit(32 * c + 8 * InQuad() < this->args_.width,
              key + 32 * c * sizeof(T), key_vectors_[i][c]);
      }
    }
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      const std::byte* value =
          this->Value(PositionOf(i)) + Quad() * sizeof(uint4);
#pragma unroll
      for (int slab = 0; slab < kWidth; slab += kSlab) {
        visit(slab + 8 * Quad() < this->args_.value_width,
              value + slab * sizeof(T), value_vectors_[i][slab / kSlab]);
      }
    }
  }

  // The values go in transposed, with a row for each column. This stores the
  // sums of rows [begin, end).
  __device__ __forceinline__ void WeighRows(const Parts& parts, uint32_t live,
                                            int begin, int end,
                                            Base::SumRow* sums) const {
    // For each pair of positions, the bits of those that are live.
    uint32_t kept[kScores / 2];
    for (int i = 0; i < kScores / 2; ++i) {
      kept[i] = (live >> 2 * i & 1) * 0xFFFF | (live >> 2 * i & 2) * 0x7FFF8000;
    }
#pragma unroll
    for (int slab = 0; slab < kWidth / kSlab; ++slab) {
      float weighted[4][4] = {};
#pragma unroll
      for (int i = 0; i < kScores; i += 4) {
#pragma unroll
        for (int word = 0; word < 4; ++word) {
          const auto pair = [&](int first, uint32_t selector) {
            return kept[first / 2] &
                   cuda::PickBytes(cuda::BitsAt<uint32_t>(
                                       value_vectors_[first][slab], word),
                                   cuda::BitsAt<uint32_t>(
                                       value_vectors_[first + 1][slab], word),
                                   selector);
          };
          const uint32_t values[] = {pair(i, 0x5410), pair(i, 0x7632),
                                     pair(i + 2, 0x5410), pair(i + 2, 0x7632)};
          for (const auto& part : parts) {
            Multiply(values, {part[i / 2], part[i / 2 + 1]}, weighted[word]);
          }
        }
      }
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const int row = 2 * InQuad() + e;
        if (row < begin || row >= end) continue;
        auto* const to =
            reinterpret_cast<float4*>(&sums[row][slab * kSlab + 8 * Quad()]);
        to[0] = {weighted[0][e], weighted[0][2 + e], weighted[1][e],
                 weighted[1][2 + e]};
        to[1] = {weighted[2][e], weighted[2][2 + e], weighted[3][e],
                 weighted[3][2 + e]};
      }
    }
  }

  uint4 key_vectors_[kScores / 2][kWidth / 32] = {};
  uint4 value_vectors_[kScores][kWidth / kSlab] = {};
};

// For float32, which tensor cores would round, and for any strides. The lanes
// share the columns, for one row at a time.
template <class T>
class ScalarProducts : public Stretch<T, kMostWidth> {
  using Base = Stretch<T, kMostWidth>;

 public:
  using Base::Base;
  using Base::kPositions;
  using Base::kScores;

  __device__ void Prefetch() const {}
  __device__ void Load() const {}
  __device__ void Forget() const {}

  __device__ void Score(const Base::QueryRow* queries,
                        float (&dots)[kScores]) const {
#pragma unroll 1
    for (int row = 0; row < this->rows_; ++row) {
      float sums[kPositions] = {};
#pragma unroll 2
      for (int column = Lane(); column < this->args_.width;
           column += cuda::kWarp) {
        const float query = cuda::LoadAs<float, T>(
            reinterpret_cast<const std::byte*>(&queries[row][column]));
        const int64_t offset = column * this->args_.keys.column_stride;
#pragma unroll
        for (int i = 0; i < kPositions; ++i) {
          sums[i] = fmaf(query, cuda::LoadAs<float, T>(this->Key(i) + offset),
                         sums[i]);
        }
      }
#pragma unroll
      for (int i = 0; i < kPositions; ++i) {
        const float dot =
            cuda::WarpReduce(sums[i], [](float a, float b) { return a + b; });
        if (Quad() >= row && InQuad() == OwnerOf(i)) dots[ScoreOf(i)] = dot;
      }
    }
  }

  __device__ void Weigh(const float (&shares)[kScores], uint32_t live,
                        Base::SumRow* sums) const {
#pragma unroll 1
    for (int row = 0; row < this->rows_; ++row) {
      float of_row[kPositions];  // Negative where the row does not look.
#pragma unroll
      for (int i = 0; i < kPositions; ++i) {
        const int score = ScoreOf(i);
        of_row[i] =
            cuda::Shuffle((live >> score & 1) != 0 ? shares[score] : -1.0F,
                          4 * row + OwnerOf(i));
      }
#pragma unroll 2
      for (int column = Lane(); column < this->args_.value_width;
           column += cuda::kWarp) {
        const int64_t offset = column * this->args_.values.column_stride;
        float sum = 0;
#pragma unroll
        for (int i = 0; i < kPositions; ++i) {
          const float value = cuda::LoadAs<float, T>(this->Value(i) + offset);
          sum = of_row[i] < 0 ? sum : fmaf(of_row[i], value, sum);
        }
        sums[row][column] = sum;
      }
    }
  }

 private:
  // The reverse of PositionOf(): a lane of the quad, and one of its scores.
  static constexpr int OwnerOf(int position) { return position % 8 / 2; }
  static constexpr int ScoreOf(int position) {
    return position / 8 * 2 + position % 2;
  }
};

}  // namespace gemops::attention

#endif  // GEMOPS_ENGINES_ATTENTION_CUDA_PRODUCTS_CUH_
