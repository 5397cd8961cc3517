#include "gemops/engines/matvec/cpu/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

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

// Multiplies kRows rows by the four outputs of a block from `output` on. Where
// the block has fewer left, its last one stands in for the rest.
template <class T, class Reader, int kRows>
HWY_INLINE void MultiplyTile(const Format& format, FloatRows input,
                             const Block& block, int64_t output,
                             FloatRows sums) {
  const std::byte* weights[kDotsInTile];
  const std::byte* scales[kDotsInTile];
  for (int i = 0; i < kDotsInTile; ++i) {
    const int64_t own = std::min(output + i, block.outputs - 1);
    weights[i] = block.weight.At(own, 0);
    scales[i] = block.scales.At(own, 0);
  }
  const int64_t ahead = output + kDotsInTile < block.outputs
                            ? kDotsInTile * block.weight.row_stride
                            : block.next - weights[0];
  DotTile<kRows> tile;
  if constexpr (Reader::kBits > 8) {
    tile.Add(Reader(), input, weights, 0, block.inputs, ahead);
  } else {
    Reader reader(format);
    int64_t end = block.first_group;
    for (int64_t begin = 0, offset = 0; begin < block.inputs; begin = end,
                 end += format.group, offset += block.scales.column_stride) {
      for (int i = 0; i < kDotsInTile; ++i) {
        reader.SetScale(
            i, format.scale_dtype == DType::kFloat32
                   ? LoadRepeated<float>(FloatTag(), scales[i] + offset)
                   : LoadRepeated<T>(FloatTag(), scales[i] + offset));
      }
      tile.Add(reader, input, weights, begin, std::min(end, block.inputs),
               ahead);
    }
  }
  tile.AddTo(sums.From(0, output));
}

// A DotLoop.
template <class T, class Reader>
void MultiplyBlock(const Format& format, FloatRows input, int rows,
                   const Block& block, FloatRows sums) {
  for (int64_t output = 0; output < block.outputs; output += kDotsInTile) {
    ForEachRowTile(rows, [&]<int kRows>(int row) HWY_ATTR {
      MultiplyTile<T, Reader, kRows>(format, input.From(row), block, output,
                                     sums.From(row));
    });
  }
}

// The readers of one arithmetic, for each kind of format.
template <class T>
struct FloatReaders {
  using Plain = PlainReader<T>;
  template <DType kCode>
  using Bytes = ByteReader<T, kCode>;
  using Nibbles = NibbleReader<T>;
};

#if HWY_TARGET == HWY_AVX3
struct PairReaders {
  using Plain = PairReader;
  template <DType kCode>
  using Bytes = BytePairReader<kCode>;
  using Nibbles = NibblePairReader;
};

bool OwnHasPairs() { return __builtin_cpu_supports("avx512bf16"); }
#else
using PairReaders = FloatReaders<BFloat16>;

bool OwnHasPairs() { return false; }
#endif

template <class T, class Readers, DType kCode>
constexpr DotLoop kByteLoop =
    MultiplyBlock<T, typename Readers::template Bytes<kCode>>;

template <class T, class Readers = FloatReaders<T>>
DotLoop DotLoopOf(const Format& format) {
  if (format.packing != matvec::Packing::kNone) {
    return MultiplyBlock<T, typename Readers::Nibbles>;
  }
  switch (format.dtype) {
    case DType::kInt8:
      return kByteLoop<T, Readers, DType::kInt8>;
    case DType::kUInt8:
      return kByteLoop<T, Readers, DType::kUInt8>;
    case DType::kFloat8E4M3FN:
      return kByteLoop<T, Readers, DType::kFloat8E4M3FN>;
    case DType::kFloat8E5M2:
      return kByteLoop<T, Readers, DType::kFloat8E5M2>;
    default:
      return MultiplyBlock<T, typename Readers::Plain>;
  }
}

DotLoop OwnDotLoop(DType dtype, const Format& format,
                   matvec::Arithmetic arithmetic) {
  if (dtype == DType::kFloat32) return DotLoopOf<float>(format);
  if (dtype == DType::kFloat16) return DotLoopOf<Float16>(format);
  return arithmetic == matvec::Arithmetic::kFloat32
             ? DotLoopOf<BFloat16>(format)
             : DotLoopOf<BFloat16, PairReaders>(format);
}

cpu::RowListLoop OwnTransposedLoop(DType dtype) {
  if (dtype == DType::kFloat32) return AddWeightedRows<float>;
  return dtype == DType::kFloat16 ? AddWeightedRows<Float16>
                                  : AddWeightedRows<BFloat16>;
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
