#include "gemops/engines/matvec/cpu/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "gemops/ops/cpu/tiler.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/matvec/cpu/kernels.cc"
#include "hwy/foreach_target.h"

#include "gemops/engines/matvec/cpu/readers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

using cpu::FloatRows;
using cpu::kDotsInTile;
using matvec::Block;
using matvec::DotLoop;
using matvec::Format;

// How far ahead each of a tile's four streams is prefetched.
constexpr int64_t kStreamPrefetchBytes = 2048;

// The lookahead for the tile of kRows rows from `row` on, out of `rows`.
template <class Reader, int kRows>
HWY_INLINE Lookahead LookaheadOf(const Block& block, int row, int rows) {
  const int64_t row_bytes = block.inputs * Reader::kBits / 8;
  const int64_t stride = block.weight.row_stride;
  if (rows == kRows) {
    return {cpu::PrefetchDistance(row_bytes, stride, kStreamPrefetchBytes),
            kStepBytes<Reader>};
  }
  // The tiles that pass over the same weights each fetch a part of the next
  // ones, so that memory is busy all the time.
  const int64_t ahead = cpu::CeilDiv(kStreamPrefetchBytes, row_bytes);
  return {ahead * stride + row_bytes * row / rows,
          cpu::CeilDiv(kStepBytes<Reader> * kRows, rows)};
}

// Multiplies kRows rows by the four outputs first + i * quarter of a block. Its
// last output stands in for any that are past it.
template <class Reader, int kRows>
HWY_INLINE void MultiplyTile(const Format& format, FloatRows input,
                             const Block& block, int64_t first, int64_t quarter,
                             Lookahead lookahead, FloatRows sums) {
  const std::byte* weights[kDotsInTile];
  const float* scales[kDotsInTile];
  HWY_UNROLL(4)
  for (int i = 0; i < kDotsInTile; ++i) {
    const int64_t output = std::min(first + i * quarter, block.outputs - 1);
    weights[i] = block.weight.At(output, 0);
    scales[i] = block.scales[output];
  }
  const auto add = [&](int row, hn::Vec128<float> dots) HWY_ATTR {
    HWY_UNROLL(4)
    for (int i = 0; i < kDotsInTile; ++i) {
      sums[row][first + i * quarter] += hn::ExtractLane(dots, i);
    }
  };
  if constexpr (Reader::kBits > 8) {
    DotTile<kRows>(Reader(), input, weights, block.inputs, lookahead, add);
  } else {
    DotTile<kRows>(GroupedReader<Reader>(format, scales, block.first_group),
                   input, weights, block.inputs, lookahead, add);
  }
}

// A tile prefetches only from some way ahead, so this asks for what lies before
// that. A small weight's streams are short, and their starts then count.
HWY_INLINE void StartStreams(const Block& block, int64_t quarter,
                             int64_t row_bytes) {
  const int64_t bytes = std::min(
      kStreamPrefetchBytes,
      block.weight.row_stride == row_bytes ? quarter * row_bytes : row_bytes);
  for (int64_t ahead = 0; ahead < bytes; ahead += cpu::kCacheLine) {
    for (int64_t output = 0; output < block.outputs; output += quarter) {
      PrefetchToL2(block.weight.At(output, 0), ahead);
    }
  }
}

// A DotLoop. A tile takes one output from each quarter of the block, since a
// core reads four long streams faster than one, and than many short ones.
template <class Reader>
void MultiplyBlock(const Format& format, FloatRows input, int rows,
                   const Block& block, FloatRows sums) {
  Lookahead lookaheads[matvec::kMostRows];
  ForEachRowTile(rows, [&]<int kRows>(int row) HWY_ATTR {
    lookaheads[row] = LookaheadOf<Reader, kRows>(block, row, rows);
  });
  const int64_t quarter = cpu::CeilDiv(block.outputs, kDotsInTile);
  StartStreams(block, quarter, block.inputs * Reader::kBits / 8);
  for (int64_t first = 0; first < quarter; ++first) {
    ForEachRowTile(rows, [&]<int kRows>(int row) HWY_ATTR {
      MultiplyTile<Reader, kRows>(format, input.From(row), block, first,
                                  quarter, lookaheads[row], sums.From(row));
    });
  }
}

// A DotLoop for integer codes that are rounded to bfloat16. It takes the faster
// ShortReader if all the block's scales suit it. Both give the same weights.
template <class ShortReader, class Reader>
void MultiplyByScales(const Format& format, FloatRows input, int rows,
                      const Block& block, FloatRows sums) {
  int unsuited = 0;
  for (int64_t i = 0; i < block.outputs * block.scales.stride; ++i) {
    unsuited |= !ShortScale::Suits(block.scales.data[i]);
  }
  if (unsuited != 0) {
    MultiplyBlock<Reader>(format, input, rows, block, sums);
  } else {
    MultiplyBlock<ShortReader>(format, input, rows, block, sums);
  }
}

// The readers of one arithmetic, for each kind of format.
template <class T>
struct FloatReaders {
  using Plain = PlainReader<T>;
  template <DType kCode>
  using Bytes = ByteReader<Scale<T>, kCode>;
  using Nibbles = NibbleReader<Scale<T>>;
};

#if HWY_TARGET == HWY_AVX3
struct PairReaders {
  using Plain = PairReader;
  template <DType kCode>
  using Bytes = BytePairReader<kCode>;
  using Nibbles = NibblePairReader;
};

bool OwnHasPairs() { return __builtin_cpu_supports("avx512bf16") != 0; }
#else
using PairReaders = FloatReaders<BFloat16>;

bool OwnHasPairs() { return false; }
#endif

template <class Readers, DType kCode>
DotLoop ByteLoop() {
  using Reader = typename Readers::template Bytes<kCode>;
  return MultiplyBlock<Reader>;
}

template <class Readers>
DotLoop DotLoopOf(const Format& format) {
  if (format.packing != matvec::Packing::kNone) {
    return MultiplyBlock<typename Readers::Nibbles>;
  }
  switch (format.dtype) {
    case DType::kInt8:
      return ByteLoop<Readers, DType::kInt8>();
    case DType::kUInt8:
      return ByteLoop<Readers, DType::kUInt8>();
    case DType::kFloat8E4M3FN:
      return ByteLoop<Readers, DType::kFloat8E4M3FN>();
    case DType::kFloat8E5M2:
      return ByteLoop<Readers, DType::kFloat8E5M2>();
    default:
      return MultiplyBlock<typename Readers::Plain>;
  }
}

template <DType kCode>
DotLoop IntegerLoop() {
  return MultiplyByScales<ByteReader<ShortScale, kCode>,
                          ByteReader<Scale<BFloat16>, kCode>>;
}

DotLoop BFloat16Loop(const Format& format) {
  if (format.packing != matvec::Packing::kNone) {
    return MultiplyByScales<NibbleReader<ShortScale>,
                            NibbleReader<Scale<BFloat16>>>;
  }
  if (format.dtype == DType::kInt8) return IntegerLoop<DType::kInt8>();
  if (format.dtype == DType::kUInt8) return IntegerLoop<DType::kUInt8>();
  return DotLoopOf<FloatReaders<BFloat16>>(format);
}

DotLoop OwnDotLoop(DType dtype, const Format& format,
                   matvec::Arithmetic arithmetic) {
  if (dtype == DType::kFloat32) return DotLoopOf<FloatReaders<float>>(format);
  if (dtype == DType::kFloat16) return DotLoopOf<FloatReaders<Float16>>(format);
  if (arithmetic == matvec::Arithmetic::kBFloat16Pairs) {
    return DotLoopOf<PairReaders>(format);
  }
  return BFloat16Loop(format);
}

cpu::RowListLoop OwnTransposedLoop(DType dtype) {
  if (dtype == DType::kFloat32) return AddWeightedRows<float>;
  if (dtype == DType::kFloat16) return AddWeightedRows<Float16>;
  return AddWeightedRows<BFloat16>;
}

// A term x * w with x != 0 loses under 2^-126 * |x| if w is flushed, and under
// 2^-126 if the running sum is. If x is flushed, there is no bound.
float OwnLeastTrustedSum(const float* row, int64_t count) {
  const FloatTag d;
  const Floats least_normal = hn::Set(d, std::numeric_limits<float>::min());
  Floats losses = hn::Zero(d);
  for (int64_t i = 0; i < count; i += kFloatLanes) {
    const Floats x = hn::Abs(hn::LoadU(d, row + i));
    const Floats loss = hn::IfThenElse(hn::Lt(x, least_normal), hn::NaN(d),
                                       hn::Add(x, hn::Set(d, 1)));
    losses = hn::Add(losses, hn::IfThenElseZero(hn::Ne(x, hn::Zero(d)), loss));
  }
  return hn::ReduceSum(d, losses) * (0x1p-126f * 0x1p24f);
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(OwnHasPairs);
HWY_EXPORT(OwnDotLoop);
HWY_EXPORT(OwnTransposedLoop);
HWY_EXPORT(OwnLeastTrustedSum);
}  // namespace lanes

namespace matvec {

using namespace lanes;  // NOLINT: the dispatch tables are there.

bool HasBFloat16Pairs() { return HWY_DYNAMIC_DISPATCH(OwnHasPairs)(); }

DotLoop FindDotLoop(DType dtype, const Format& format, Arithmetic arithmetic) {
  return HWY_DYNAMIC_DISPATCH(OwnDotLoop)(dtype, format, arithmetic);
}

cpu::RowListLoop FindTransposedLoop(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(OwnTransposedLoop)(dtype);
}

float LeastTrustedSum(const float* row, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(OwnLeastTrustedSum)(row, count);
}

}  // namespace matvec
}  // namespace gemops
#endif
