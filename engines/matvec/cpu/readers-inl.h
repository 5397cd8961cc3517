// Readers (see ops/cpu/dot-inl.h) that unpack quantized weights, and those that
// give pairs of bfloat16s. A quantized reader is told the scale of each of the
// tile's matrix rows with SetScale(). Included once per target.

#if defined(GEMOPS_ENGINES_MATVEC_CPU_READERS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef GEMOPS_ENGINES_MATVEC_CPU_READERS_INL_H_
#undef GEMOPS_ENGINES_MATVEC_CPU_READERS_INL_H_
#else
#define GEMOPS_ENGINES_MATVEC_CPU_READERS_INL_H_
#endif

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "gemops/ops/cpu/dot-inl.h"
#include "gemops/ops/matvec.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<FloatTag>;
using BitsTag = hn::RebindToUnsigned<FloatTag>;

// Wraps a quantized reader, and gives it the next scales as each group begins.
template <class Reader>
class GroupedReader : public Reader {
 public:
  // `scales` has those of each matrix row, and the first ones cover
  // `first_group` inputs.
  HWY_INLINE GroupedReader(const matvec::Format& format,
                           const float* const* scales, size_t first_group)
      : Reader(format),
        scales_(scales),
        group_steps_(static_cast<size_t>(format.group) / kStep),
        steps_left_(first_group / kStep) {
    SetScales();
  }

  HWY_INLINE void BeginStep() {
    if (steps_left_ == 0) {
      steps_left_ = group_steps_;
      ++group_;
      SetScales();
    }
    --steps_left_;
  }

 private:
  static constexpr size_t kStep = kFloatLanes * Reader::kPerLane;

  HWY_INLINE void SetScales() {
    HWY_UNROLL(4)
    for (int i = 0; i < cpu::kDotsInTile; ++i) {
      this->SetScale(i, Splat<Floats>(scales_[i][group_]));
    }
  }

  const float* const* scales_;
  size_t group_steps_;
  size_t steps_left_;
  size_t group_ = 0;
};

// The nearest values of type T.
template <class T>
HWY_INLINE Floats RoundedTo(Floats v) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(FloatTag(), hn::And(RoundToBFloat16(v),
                                           hn::Set(BitsTag(), 0xFFFF0000)));
  } else {
    return Widen<T>(FloatTag(), Narrow<T>(v));
  }
}

// Multiplies codes by a scale, and rounds the products to T.
template <class T>
struct Scale {
  HWY_INLINE Floats Times(Floats codes) const {
    return RoundedTo<T>(hn::Mul(codes, value));
  }

  Floats value;
};

// As Scale<BFloat16>, in two instructions, for integer codes of at most 8 bits
// and a scale that Suits(). Their product p has at most 16 bits, so 2^16 * p is
// exact. The float32 nearest to 2^16 * p + p keeps only the top 8 bits of the
// second term, with ties to even, and subtracting the first leaves those.
class ShortScale {
 public:
  // Whether `scale` is a bfloat16 whose products are all normal or zero, and
  // stay finite when multiplied by 2^16.
  static HWY_INLINE bool Suits(float scale) {
    const uint32_t bits = std::bit_cast<uint32_t>(scale) & 0x7FFFFFFF;
    constexpr auto kLeast = std::bit_cast<uint32_t>(0x1p-126f);
    constexpr auto kBound = std::bit_cast<uint32_t>(0x1p100f);
    return ((bits & 0xFFFF) == 0) & (bits < kBound) &
           ((bits >= kLeast) | (bits == 0));
  }

  ShortScale() = default;
  HWY_INLINE explicit ShortScale(Floats scale)
      : shifted_(hn::Mul(scale, Splat<Floats>(0x1p16f))),
        sum_(hn::Add(shifted_, scale)) {}

  HWY_INLINE Floats Times(Floats codes) const {
    return hn::NegMulAdd(codes, shifted_, hn::Mul(codes, sum_));
  }

 private:
  Floats shifted_;
  Floats sum_;
};

// The values of one vector's worth of 8-bit codes, less their zero point.
template <DType kCode>
HWY_INLINE Floats LoadCodes(const std::byte* from, Floats zero_point) {
  const FloatTag d;
  if constexpr (kCode == DType::kInt8) {
    return hn::ConvertTo(d, LoadLanes<int8_t>(IntTag(), from));
  } else if constexpr (kCode == DType::kUInt8) {
    return hn::Sub(hn::ConvertTo(d, LoadLanes<uint8_t>(IntTag(), from)),
                   zero_point);
  } else {
    // An 8-bit float's fields are moved to where a float16 has them.
    const hn::Rebind<uint16_t, FloatTag> halves;
    const auto codes = hn::BitCast(
        halves, LoadLanes<int8_t>(hn::Rebind<int16_t, FloatTag>(), from));
    if constexpr (kCode == DType::kFloat8E5M2) {
      return Widen<Float16>(d, hn::ShiftLeft<8>(codes));
    } else {
      // This one's exponent has a bias that is 8 less, and what would be 480
      // is its NaN.
      const auto bits =
          hn::And(hn::ShiftLeft<7>(codes), hn::Set(halves, 0xBFFF));
      const Floats v = hn::Mul(Widen<Float16>(d, bits), hn::Set(d, 256));
      return hn::IfThenElse(hn::Eq(hn::Abs(v), hn::Set(d, 480)), hn::NaN(d), v);
    }
  }
}

// Reads 8-bit codes, as weights that an S scales and rounds.
template <class S, DType kCode>
class ByteReader : public PlainReader<float> {
 public:
  static constexpr int kBits = 8;

  HWY_INLINE explicit ByteReader(const matvec::Format& format)
      : zero_point_(Splat<Floats>(static_cast<float>(format.zero_point))) {}

  HWY_INLINE void SetScale(int which, Floats scale) {
    scales_[which] = S{scale};
  }

  HWY_INLINE Floats Read(const std::byte* from, int which) const {
    return scales_[which].Times(LoadCodes<kCode>(from, zero_point_));
  }

 private:
  Floats zero_point_;
  S scales_[cpu::kDotsInTile];
};

// The values of 4-bit codes, less their zero point.
class NibbleValues {
 public:
  // A code in the low bits of the float 2^23 adds itself to that. Flipping the
  // sign bit of a signed code adds 8 to it.
  HWY_INLINE explicit NibbleValues(const matvec::Format& format)
      : flip_(hn::Set(IntTag(), std::bit_cast<int32_t>(0x1p23f) |
                                    (format.dtype == DType::kInt8 ? 8 : 0))),
        zero_point_(hn::Add(flip_, hn::Set(IntTag(), format.zero_point))) {}

  // Of the low four bits of each lane.
  HWY_INLINE Floats Of(hn::Vec<IntTag> bits) const {
    const auto codes = hn::Xor(hn::And(bits, hn::Set(IntTag(), 15)), flip_);
    return hn::Sub(hn::BitCast(FloatTag(), codes),
                   hn::BitCast(FloatTag(), zero_point_));
  }

  // Of all 16 codes in order, as far as a vector has lanes.
  HWY_INLINE Floats OfAll() const { return Of(hn::Iota(IntTag(), 0)); }

 private:
  hn::Vec<IntTag> flip_;
  hn::Vec<IntTag> zero_point_;
};

// For each lane i, the bit at which code i starts in a run of packed codes.
template <class D>
HWY_INLINE hn::Vec<D> NibbleOffsets(D d, matvec::Packing packing) {
  const auto swap = hn::Set(d, packing == matvec::Packing::kHighFirst ? 1 : 0);
  return hn::ShiftLeft<2>(hn::Xor(hn::Iota(d, 0), swap));
}

// Reads 4-bit codes, as weights that an S scales and rounds. Where a vector has
// 16 lanes, it computes a group's 16 possible weights once, and looks them up.
template <class S>
class NibbleReader : public PlainReader<float> {
 public:
  static constexpr int kBits = 4;

  HWY_INLINE explicit NibbleReader(const matvec::Format& format)
      : values_(format), offsets_(NibbleOffsets(BitsTag(), format.packing)) {}

#if HWY_TARGET == HWY_AVX3
  HWY_INLINE void SetScale(int which, Floats scale) {
    groups_[which] = S{scale}.Times(values_.OfAll());
  }

  HWY_INLINE Floats Read(const std::byte* from, int which) const {
    const BitsTag d;
    uint64_t packed = 0;
    std::memcpy(&packed, from, sizeof(packed));
    const auto words = hn::TableLookupLanes(
        hn::BitCast(d, hn::Set(hn::Repartition<uint64_t, BitsTag>(), packed)),
        hn::IndicesFromVec(d, hn::ShiftRight<5>(offsets_)));
    // The lookup ignores all but the low four bits of an index.
    const auto codes = hn::Shr(words, hn::And(offsets_, hn::Set(d, 31)));
    return hn::TableLookupLanes(groups_[which],
                                hn::Indices512<float>{codes.raw});
  }
#else
  HWY_INLINE void SetScale(int which, Floats scale) {
    groups_[which] = S{scale};
  }

  HWY_INLINE Floats Read(const std::byte* from, int which) const {
    uint32_t packed = 0;
    std::memcpy(&packed, from, kFloatLanes / 2);
    const auto codes = hn::Shr(hn::Set(BitsTag(), packed), offsets_);
    return groups_[which].Times(values_.Of(hn::BitCast(IntTag(), codes)));
  }
#endif

 private:
  NibbleValues values_;
  hn::Vec<BitsTag> offsets_;
  // Each row's table, or else its scale.
  std::conditional_t<HWY_TARGET == HWY_AVX3, Floats, S>
      groups_[cpu::kDotsInTile];
};

#if HWY_TARGET == HWY_AVX3
// The readers below need AVX512-BF16. Its two instructions are written in
// assembly, which saves compiling the library for one more target.

// Rounds 32 floats to bfloat16s, in order. Denormals become zero.
HWY_INLINE Floats RoundToPairs(Floats first, Floats second) {
  Floats pairs;
  asm("vcvtne2ps2bf16 %1, %2, %0"
      : "=v"(pairs.raw)
      : "v"(first.raw), "v"(second.raw));
  return pairs;
}

// Reads bfloat16s, two to a lane.
struct PairReader : PlainReader<float> {
  static constexpr int kBits = 16;
  static constexpr int kPerLane = 2;

  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

// Reads 8-bit codes, as pairs of bfloat16s.
template <DType kCode>
class BytePairReader : public PairReader {
 public:
  static constexpr int kBits = 8;

  HWY_INLINE explicit BytePairReader(const matvec::Format& format)
      : bytes_(format) {}

  HWY_INLINE void SetScale(int which, Floats scale) {
    bytes_.SetScale(which, scale);
  }

  HWY_INLINE Floats Read(const std::byte* from, int which) const {
    return RoundToPairs(bytes_.Read(from, which),
                        bytes_.Read(from + kFloatLanes, which));
  }

 private:
  ByteReader<Scale<float>, kCode> bytes_;
};

// Reads 4-bit codes, as pairs of bfloat16s, by looking them up.
class NibblePairReader : public PairReader {
 public:
  static constexpr int kBits = 4;

  HWY_INLINE explicit NibblePairReader(const matvec::Format& format)
      : values_(NibbleValues(format).OfAll()),
        offsets_(NibbleOffsets(HalvesTag(), format.packing)) {}

  // The table holds the 16 weights twice, since the lookup takes five bits of
  // an index, and the fifth belongs to another code.
  HWY_INLINE void SetScale(int which, Floats scale) {
    const Floats weights = hn::Mul(values_, scale);
    tables_[which] = hn::BitCast(HalvesTag(), RoundToPairs(weights, weights));
  }

  HWY_INLINE Floats Read(const std::byte* from, int which) const {
    const HalvesTag d;
    const auto packed = hn::LoadDup128(hn::Repartition<uint8_t, FloatTag>(),
                                       reinterpret_cast<const uint8_t*>(from));
    const auto bytes =
        hn::TableLookupBytes(packed, hn::ShiftRight<3>(offsets_));
    const auto codes = hn::Shr(bytes, hn::And(offsets_, hn::Set(d, 7)));
    return hn::BitCast(
        FloatTag(), hn::TableLookupLanes(tables_[which],
                                         hn::Indices512<uint16_t>{codes.raw}));
  }

 private:
  using HalvesTag = hn::Repartition<uint16_t, FloatTag>;

  Floats values_;
  hn::Vec<HalvesTag> offsets_;
  hn::Vec<HalvesTag> tables_[cpu::kDotsInTile];
};
#endif  // HWY_TARGET == HWY_AVX3

}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // GEMOPS_ENGINES_MATVEC_CPU_READERS_INL_H_
