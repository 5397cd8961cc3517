// The two inner loops of products with a few rows: dot products with the rows
// of a matrix, and weighted sums of them. Each result is computed the same way
// whichever tile it falls in, so its bits do not depend on its neighbours.
// Included once per target.

#if defined(GEMOPS_OPS_CPU_DOT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GEMOPS_OPS_CPU_DOT_INL_H_
#undef GEMOPS_OPS_CPU_DOT_INL_H_
#else
#define GEMOPS_OPS_CPU_DOT_INL_H_
#endif

#include <cstddef>
#include <cstdint>

#include "gemops/device/cpu/lanes-inl.h"
#include "gemops/ops/cpu/dot.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr int kFloatLanes = hn::MaxLanes(FloatTag());

// A tile keeps four vectors of sums for each of its rows, in half of the
// target's registers.
inline constexpr int kTileRows =
    HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

// Covers `rows` with tiles, by calling visit.operator()<kRows>(first_row).
template <int kRows = kTileRows, class Visitor>
HWY_INLINE void ForEachRowTile(int rows, const Visitor& visit, int first = 0) {
  for (; first + kRows <= rows; first += kRows) {
    visit.template operator()<kRows>(first);
  }
  if constexpr (kRows > 1) ForEachRowTile<kRows - 1>(rows, visit, first);
}

// Asks for a line to be brought into the L2 cache. It may point anywhere.
HWY_INLINE void PrefetchToL2(const std::byte* data, int64_t ahead) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(data) + ahead),
      /*rw=*/0, /*locality=*/2);
}

// A reader turns a matrix's stored elements into vectors, for DotTile. This one
// reads elements of type T as they are.
template <class T>
struct PlainReader {
  static constexpr int kBits = 8 * sizeof(T);  // Of a stored element.
  static constexpr int kPerLane = 1;           // Elements in a 32-bit lane.

  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats sum) {
    return hn::MulAdd(a, b, sum);
  }

  // Reads one vector's worth of the tile's matrix row number `which`.
  HWY_INLINE Floats Read(const std::byte* from, int /*which*/) const {
    return LoadLanes<T>(FloatTag(), from);
  }
};

// Adds up a vector's 128-bit blocks.
template <class D>
HWY_INLINE auto SumOfBlocks(D, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return v;
  } else {
    const hn::Half<D> half;
    return SumOfBlocks(half,
                       hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

// The dot products of kRows rows of floats with four rows of a matrix.
template <int kRows>
class DotTile {
 public:
  HWY_INLINE DotTile() {
    for (auto& row : sums_) {
      for (Floats& sum : row) sum = hn::Zero(FloatTag());
    }
  }

  // Adds the terms [begin, end), which are whole vectors. It prefetches `ahead`
  // bytes past all that it reads of the matrix.
  template <class Reader>
  HWY_INLINE void Add(const Reader& reader, cpu::FloatRows input,
                      const std::byte* const* matrix, size_t begin, size_t end,
                      int64_t ahead) {
    constexpr size_t kStep = kFloatLanes * Reader::kPerLane;
    for (size_t step = begin / kStep; step < end / kStep; ++step) {
      Floats terms[kRows];
      for (int row = 0; row < kRows; ++row) {
        terms[row] = hn::LoadU(FloatTag(), input[row] + step * kFloatLanes);
      }
      for (int i = 0; i < cpu::kDotsInTile; ++i) {
        const std::byte* from = matrix[i] + step * (kStep * Reader::kBits / 8);
        PrefetchToL2(from, ahead);
        const Floats factors = reader.Read(from, i);
        for (int row = 0; row < kRows; ++row) {
          sums_[row][i] = Reader::MulAdd(factors, terms[row], sums_[row][i]);
        }
      }
    }
  }

  // Adds each row's four results to the first four floats of that row of `to`.
  HWY_INLINE void AddTo(cpu::FloatRows to) const {
    const hn::Full128<float> four;
    for (int row = 0; row < kRows; ++row) {
      const auto& [a, b, c, d] = sums_[row];
      const Floats all = Interleaved(Interleaved(a, c), Interleaved(b, d));
      hn::StoreU(
          hn::Add(hn::LoadU(four, to[row]), SumOfBlocks(FloatTag(), all)), four,
          to[row]);
    }
  }

 private:
  // Each block becomes {a0 + a2, b0 + b2, a1 + a3, b1 + b3}.
  static HWY_INLINE Floats Interleaved(Floats a, Floats b) {
    return hn::Add(hn::InterleaveLower(FloatTag(), a, b),
                   hn::InterleaveUpper(FloatTag(), a, b));
  }

  Floats sums_[kRows][cpu::kDotsInTile];
};

// AddWeightedRows, for kRows rows and the kVectors vectors from `column` on.
template <class T, int kRows, int kVectors>
HWY_INLINE void AddWeightedTile(cpu::FloatRows factors,
                                const cpu::RowList& matrix, int64_t column,
                                cpu::FloatRows to) {
  const FloatTag d;
  Floats sums[kRows][kVectors];
  for (auto& row : sums) {
    for (Floats& sum : row) sum = hn::Zero(d);
  }
  for (int i = 0; i < matrix.count; ++i) {
    for (int v = 0; v < kVectors; ++v) {
      constexpr int kBytes = kFloatLanes * sizeof(T);
      const std::byte* from = matrix.rows[i] + column * sizeof(T) + v * kBytes;
      if (v * kBytes % cpu::kCacheLine == 0) PrefetchToL2(from, matrix.ahead);
      const Floats terms = LoadLanes<T>(d, from);
      for (int row = 0; row < kRows; ++row) {
        sums[row][v] =
            hn::MulAdd(hn::Set(d, factors[row][i]), terms, sums[row][v]);
      }
    }
  }
  for (int row = 0; row < kRows; ++row) {
    for (int v = 0; v < kVectors; ++v) {
      float* at = to[row] + column + v * kFloatLanes;
      hn::StoreU(hn::Add(hn::LoadU(d, at), sums[row][v]), d, at);
    }
  }
}

// A cpu::RowListLoop: to += factors * matrix.
template <class T>
void AddWeightedRows(cpu::FloatRows factors, int rows,
                     const cpu::RowList& matrix, cpu::FloatRows to) {
  int64_t column = 0;
  const auto add_tiles = [&]<int kVectors>() HWY_ATTR {
    for (; column + kVectors * kFloatLanes <= matrix.columns;
         column += kVectors * kFloatLanes) {
      ForEachRowTile(rows, [&]<int kRows>(int row) HWY_ATTR {
        AddWeightedTile<T, kRows, kVectors>(factors.From(row), matrix, column,
                                            to.From(row));
      });
    }
  };
  add_tiles.template operator()<4>();
  add_tiles.template operator()<1>();
}

}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // GEMOPS_OPS_CPU_DOT_INL_H_
