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

// All loops over a tile ask to be unrolled, because GCC would otherwise do so
// too late to keep the sums in registers.
template <int kRows, int kColumns>
HWY_INLINE void SetToZero(Floats (&sums)[kRows][kColumns]) {
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kColumns; ++i) {
    sums[i / kColumns][i % kColumns] = hn::Zero(FloatTag());
  }
}

// As cpu::Prefetch, for what is too far ahead to stay in the L1 cache.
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

  // Called before each step of the tile, which reads once from each matrix row.
  HWY_INLINE void BeginStep() {}

  // Reads one vector's worth of the tile's matrix row number `which`.
  HWY_INLINE Floats Read(const std::byte* from, int /*which*/) const {
    return LoadLanes<T>(FloatTag(), from);
  }
};

// The bytes of a matrix row that a reader takes in one step.
template <class Reader>
constexpr int64_t kStepBytes =
    kFloatLanes * Reader::kPerLane * Reader::kBits / 8;

// What a tile prefetches, as offsets from the start of each of its matrix rows.
struct Lookahead {
  int64_t first;
  int64_t per_step;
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

// The sums of the lanes of each of four vectors.
HWY_INLINE hn::Vec128<float> SumsOfLanes(Floats a, Floats b, Floats c,
                                         Floats d) {
  // Each block becomes {x0 + x2, y0 + y2, x1 + x3, y1 + y3}.
  const auto fold = [](Floats x, Floats y) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(FloatTag(), x, y),
                   hn::InterleaveUpper(FloatTag(), x, y));
  };
  return SumOfBlocks(FloatTag(), fold(fold(a, c), fold(b, d)));
}

// Computes the dot products of kRows rows of `input` with four rows of a
// matrix, and calls finish(row, four_results) for each row. `length` is a whole
// number of the reader's steps.
template <int kRows, class Reader, class Finish>
HWY_INLINE void DotTile(Reader reader, cpu::FloatRows input,
                        const std::byte* const* matrix, size_t length,
                        Lookahead lookahead, const Finish& finish) {
  const FloatTag d;
  Floats sums[kRows][cpu::kDotsInTile];
  SetToZero(sums);
  int64_t ahead = lookahead.first;
  for (size_t step = 0; step < length / (kFloatLanes * Reader::kPerLane);
       ++step, ahead += lookahead.per_step) {
    reader.BeginStep();
    Floats factors[cpu::kDotsInTile];
    HWY_UNROLL(4)
    for (int i = 0; i < cpu::kDotsInTile; ++i) {
      cpu::Prefetch(matrix[i], ahead);
      factors[i] = reader.Read(matrix[i] + step * kStepBytes<Reader>, i);
    }
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      const Floats terms = hn::LoadU(d, input[row] + step * kFloatLanes);
      HWY_UNROLL(4)
      for (int i = 0; i < cpu::kDotsInTile; ++i) {
        sums[row][i] = Reader::MulAdd(factors[i], terms, sums[row][i]);
      }
    }
  }
  HWY_UNROLL(4)
  for (int row = 0; row < kRows; ++row) {
    finish(row,
           SumsOfLanes(sums[row][0], sums[row][1], sums[row][2], sums[row][3]));
  }
}

// AddWeightedRows, for kRows rows and the kVectors vectors from `column` on.
template <class T, int kRows, int kVectors>
HWY_INLINE void AddWeightedTile(cpu::FloatRows factors,
                                const cpu::RowList& matrix, int64_t column,
                                cpu::FloatRows to) {
  const FloatTag d;
  Floats sums[kRows][kVectors];
  SetToZero(sums);
  for (int i = 0; i < matrix.count; ++i) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      constexpr int kBytes = kFloatLanes * sizeof(T);
      const std::byte* from = matrix.rows[i] + column * sizeof(T) + v * kBytes;
      if (v * kBytes % cpu::kCacheLine == 0) PrefetchToL2(from, matrix.ahead);
      const Floats terms = LoadLanes<T>(d, from);
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        sums[row][v] =
            hn::MulAdd(hn::Set(d, factors[row][i]), terms, sums[row][v]);
      }
    }
  }
  HWY_UNROLL(4)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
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
