// One chunk of a row, as its kernel's threads see it.

#ifndef GEMOPS_ENGINES_SELECT_CUDA_CHUNK_CUH_
#define GEMOPS_ENGINES_SELECT_CUDA_CHUNK_CUH_

#include <cstdint>
#include <type_traits>

#include "gemops/device/cuda/block.h"
#include "gemops/engines/select/cuda/kernels.h"

namespace gemops::select {

template <class Bits>
class Chunk {
 public:
  // A word has the key in its upper bits and the position in its lower, so no
  // two are equal.
  using Word = std::conditional_t<
      sizeof(Bits) == 2, uint32_t,
      std::conditional_t<sizeof(Bits) == 4, uint64_t, __uint128_t>>;

  // A chunk whose number is past the last one is empty.
  __device__ Chunk(const ChunkArguments& args, uint32_t number) : args_(args) {
    const TopKWork& all = args.work;
    const uint32_t row = args.chunks.Divide(number);
    const uint32_t own = number - row * args.chunks.divisor;
    start_ = int64_t{own} * args.capacity;
    first_ = row * all.length + start_;
    out_ = row * args.kept + own * all.k;
    count_ =
        row < all.rows ? min(all.length - start_, int64_t{args.capacity}) : 0;
  }

  __device__ uint32_t count() const { return count_; }
  __device__ uint32_t kept() const {
    return min(count_, static_cast<uint32_t>(args_.work.k));
  }

  // Loads the keys at `first`, `first + step` and so on. A position past the
  // end gets the greatest key.
  template <int kItems>
  __device__ void LoadKeys(uint32_t first, uint32_t step,
                           Bits (&keys)[kItems]) const {
#pragma unroll
    for (int n = 0; n < kItems; ++n) {
      const uint32_t position = first + n * step;
      keys[n] = position < count_ ? elements()[position] : 0;
    }
#pragma unroll
    for (int n = 0; n < kItems; ++n) {
      keys[n] = first + n * step < count_ ? args_.work.ranking.KeyOf(keys[n])
                                          : static_cast<Bits>(-1);
    }
  }

  template <int kItems>
  __device__ void LoadWords(uint32_t first, uint32_t step,
                            Word (&words)[kItems]) const {
    Bits keys[kItems];
    LoadKeys(first, step, keys);
#pragma unroll
    for (int n = 0; n < kItems; ++n) {
      words[n] = Word{keys[n]} << 8 * sizeof(Bits) | (first + n * step);
    }
  }

  __device__ bool Has(Word word) const { return PositionOf(word) < count_; }
  static __device__ uint16_t PositionOf(Word word) {
    return static_cast<uint16_t>(word);
  }

  // Writes the element at `position` as the chunk's result number `rank`. Does
  // nothing if that rank is not kept.
  __device__ void Store(uint32_t rank, uint32_t position) const {
    if (rank >= kept()) return;
    const TopKWork& all = args_.work;
    if (all.values != nullptr) {
      reinterpret_cast<Bits*>(all.values)[out_ + rank] = elements()[position];
    }
    all.indices[out_ + rank] = args_.origins != nullptr
                                   ? args_.origins[first_ + position]
                                   : start_ + position;
  }

 private:
  __device__ const Bits* elements() const {
    return reinterpret_cast<const Bits*>(args_.work.in) + first_;
  }

  const ChunkArguments& args_;
  int64_t start_;  // The chunk's first position in its row.
  int64_t first_;
  int64_t out_;
  uint32_t count_;
};

}  // namespace gemops::select

#endif  // GEMOPS_ENGINES_SELECT_CUDA_CHUNK_CUH_
