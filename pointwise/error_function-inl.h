// The error function, for any op group that builds on it. It needs
// exponential-inl.h. The polynomials interpolate at Chebyshev's nodes.

// erfc, for an `a` that is not negative.
template <FloatLanes V>
GEMOPS_LANES V ErrorTail(V a) {
  const V one = Splat<V>(1);
  a = AtMost(a, Splat<V>(kIsFloat32<V> ? 10.1 : 27.3));  // It is 0 from there.
  const V middle = Splat<V>(kIsFloat32<V> ? 2 : 4);
  const V t = QuickDiv(Sub(a, middle), Add(a, middle));
  // (1 + 2a) e^(a²) erfc(a) - 1, which hardly varies.
  V excess;
  if constexpr (kIsFloat32<V>) {
    excess =
        Polynomial(t, 0.276978391, -0.0927639169, -0.166031297, 0.164053647,
                   -0.0542057217, -8.04796596e-3, 8.63949147e-3, 1.2824425e-3,
                   -1.25137481e-3, -3.73059068e-4, 2.16677893e-5);
  } else {
    excess = Polynomial(
        t, 0.23299511862555251, -0.13962111684056286, 0.01537965210262109,
        0.0680970542547336, -0.10103906603637363, 0.093732834996905354,
        -0.066330365811010303, 0.037167515561056711, -0.016197734065502875,
        5.0319697650511225e-3, -7.5777329637394623e-4, -1.9925553476007838e-4,
        1.506220523230599e-4, -2.4403160497192634e-5, -1.1224293594679386e-5,
        5.7180670047858811e-6, 3.0060530202709259e-7, -8.3568860548022444e-7,
        6.3263819360138452e-8, 1.1597564919712836e-7, -7.7962109357503944e-9,
        -1.3952812123042383e-8, -1.9073886270079709e-9);
  }
  const V twice = Add(a, a);
  const V reciprocal = QuickDiv(one, Add(twice, one));
  const V rough = MulAdd(excess, reciprocal, reciprocal);
  // One correction takes in what the division and the square rounded off.
  const V residue = Sub(excess, Add(Fma(rough, twice, Neg(one)), rough));
  const V square = Mul(a, a);
  const V correction =
      MulAdd(residue, reciprocal, Mul(rough, Fma(Neg(a), a, square)));
  const V decay = Exponential(Neg(square));
  return MulAdd(decay, rough, Mul(decay, correction));
}

// 2^a, for a float32 from -180 to 0, which needs none of PowerOfTwo's checks.
template <FloatLanes V>
GEMOPS_LANES V SmallPowerOfTwo(V a) {
  if constexpr (OneLane<V>) {
    return std::exp2(a);
  } else {
    // The power is made 2^64 too large, so that it is never a denormal.
    const V anchor = Splat<V>(kAnchor<V> + 64);
    const V anchored = Add(a, anchor);
    const V r = Sub(a, Sub(anchored, anchor));
    constexpr double kScale = 0x1p-64;
    const V low =
        Polynomial(r, kScale, kScale * 0.693147207, kScale * 0.240226509);
    const V high = Polynomial(r, kScale * 0.0555032723, kScale * 0.00961805668,
                              kScale * 0.00134004282, kScale * 0.000154614447);
    return Mul(MulAdd(high, Mul(Mul(r, r), r), low),
               LowBitsAsExponent(anchored));
  }
}

// The chance that a standard normal variable exceeds an `a` that is not
// negative. In float32 it is within 1e-7, and in the far tail within 0.2%.
template <FloatLanes V>
GEMOPS_LANES V NormalTail(V a) {
  if constexpr (kIsFloat32<V>) {
    a = AtMost(a, Splat<V>(15));  // It is 0 from there.
    // A minimax fit of log2(tail), weighted by those two bounds. It comes in
    // parts, as a CPU would spend its time waiting on one long chain.
    const V square = Mul(a, a);
    const V exponent = MulAdd(
        MulAdd(Polynomial(a, -8.70372055e-06, 7.71978246e-07, -4.18454669e-08,
                          1.27128026e-09, -1.6580763e-11),
               Mul(square, square),
               Polynomial(a, 0.00707846801, -0.000117330557, -0.00022121552,
                          6.02617641e-05)),
        Mul(square, square),
        Polynomial(a, -1, -1.15110613, -0.459199355, -0.0525193983));
    return SmallPowerOfTwo(exponent);
  } else {
    return Mul(ErrorTail(Mul(a, Splat<V>(std::numbers::sqrt2 / 2))),
               Splat<V>(0.5));
  }
}

template <FloatLanes V>
GEMOPS_LANES V ErrorFunction(V a) {
  if constexpr (OneLane<V>) {
    return std::erf(a);
  } else {
    // From there it rounds to 1, and a tail that underflows is slow on CPUs.
    a = CopySign(AtMost(Abs(a), Splat<V>(6)), a);
    const V square = Mul(a, a);
    V excess;  // erf(a) / a - 1, within ±1.
    if constexpr (kIsFloat32<V>) {
      excess = Polynomial(square, 0.128379166, -0.376126267, 0.112835947,
                          -0.026854212, 5.18908742e-3, -8.01686429e-4,
                          7.87587506e-5);
    } else {
      excess = Polynomial(
          square, 0.12837916709551257, -0.37612638903183748,
          0.11283791670954879, -0.026866170645076793, 5.2239776248180145e-3,
          -8.5483269808337899e-4, 1.2055331111642711e-4, -1.4925595266831182e-5,
          1.6461000484121368e-6, -1.6350312701054695e-7, 1.4659775274047436e-8,
          -1.1372848856791674e-9, 5.9571761477489114e-11);
    }
    const V one = Splat<V>(1);
    V tail;
    if constexpr (kIsFloat32<V>) {
      tail = Mul(NormalTail(Mul(Abs(a), Splat<V>(std::numbers::sqrt2))),
                 Splat<V>(2));
    } else {
      tail = ErrorTail(Abs(a));
    }
    return IfThenElse(Le(one, square), CopySign(Sub(one, tail), a),
                      MulAdd(excess, a, a));
  }
}

template <FloatLanes V>
GEMOPS_LANES V ErrorComplement(V a) {
  const V tail = ErrorTail(Abs(a));
  return IfThenElse(Lt(a, Splat<V>(0)), Sub(Splat<V>(2), tail), tail);
}
