// Conversions of the 8-bit floats. The engine loads and stores their bits as a
// uint8, so these functors see the bits as a whole number, called the code.

template <DType kDType>
struct Float8 {
  static constexpr int kFractionBits = internal::TraitsOf(kDType).digits - 1;
  static constexpr int kPerBinade = 1 << kFractionBits;
  static constexpr int kLeastExponent = 1 - (0x3F >> kFractionBits);
  static constexpr bool kHasInfinity = kDType == DType::kFloat8E5M2;
  static constexpr int kInfinity = 0x7C;
  static constexpr int kNaN = 0x7F;
  static constexpr int kSign = 0x80;

  template <class V>
  static GEMOPS_LANES V PowerOfTwo(V exponent) {
    return LowBitsAsExponent(Add(exponent, Splat<V>(0x1p23 + 127)));
  }

  // Returns the code nearest to `a`. Rounding up past a binade's last code
  // carries into the next binade's first, so it needs no special case.
  template <class V>
  static GEMOPS_LANES V Encode(V a) {
    const V size = MinOrNaN(Abs(a), Splat<V>(kHasInfinity ? 0x1p16 : 448));
    const V exponent =
        Exponent(MaxOrNaN(size, Splat<V>(1.0 / (1 << -kLeastExponent))));
    const V code = MulAdd(
        Sub(exponent, Splat<V>(kLeastExponent)), Splat<V>(kPerBinade),
        Round(Mul(size, PowerOfTwo(Sub(Splat<V>(kFractionBits), exponent)))));
    return Add(IfThenElse(IsNaN(a), Splat<V>(kNaN), code),
               IfThenElse(IsNegative(a), Splat<V>(kSign), Splat<V>(0)));
  }

  template <class V>
  static GEMOPS_LANES V Decode(V bits) {
    using Limits = std::numeric_limits<float>;
    const auto negative = Le(Splat<V>(kSign), bits);
    const V code = IfThenElse(negative, Sub(bits, Splat<V>(kSign)), bits);
    const V binade =
        MaxOrNaN(Sub(Trunc(Mul(code, Splat<V>(1.0 / kPerBinade))), Splat<V>(1)),
                 Splat<V>(0));
    V size =
        Mul(MulAdd(binade, Splat<V>(-kPerBinade), code),
            PowerOfTwo(Add(binade, Splat<V>(kLeastExponent - kFractionBits))));
    if constexpr (kHasInfinity) {
      size = IfThenElse(Eq(code, Splat<V>(kInfinity)),
                        Splat<V>(Limits::infinity()), size);
    }
    size = IfThenElse(Lt(code, Splat<V>(kHasInfinity ? kInfinity + 1 : kNaN)),
                      size, Splat<V>(Limits::quiet_NaN()));
    return CopySign(size, Sub(Splat<V>(kSign - 0.5), bits));
  }
};

using E4M3 = Float8<DType::kFloat8E4M3FN>;
using E5M2 = Float8<DType::kFloat8E5M2>;

constexpr MapRules kCodec = {.dtypes = DTypeSet::Of({DType::kFloat32}),
                             .tuned = kNoDType,
                             .casts_down = true};

// Each 8-bit float has three steps: encode, decode, and convert from the other
// 8-bit float. Float8Conversion() relies on this order, and on the floats being
// in the order of DType.
// clang-format off
GEMOPS_STEP(ToE4M3, "", (a), kCodec) { return E4M3::Encode(a); }
GEMOPS_STEP(FromE4M3, "", (a), kCodec) { return E4M3::Decode(a); }
GEMOPS_STEP(E4M3OfE5M2, "", (a), kCodec) { return E4M3::Encode(E5M2::Decode(a)); }
GEMOPS_STEP(ToE5M2, "", (a), kCodec) { return E5M2::Encode(a); }
GEMOPS_STEP(FromE5M2, "", (a), kCodec) { return E5M2::Decode(a); }
GEMOPS_STEP(E5M2OfE4M3, "", (a), kCodec) { return E5M2::Encode(E4M3::Decode(a)); }
// clang-format on
