// The log of the sigmoid, and e^-|a|, for any op group that builds on them. It
// needs exponential-inl.h and logarithm-inl.h.

template <FloatLanes V>
GEMOPS_LANES Pair<V> LogSigmoidAndDecay(V a) {
  const V decay = QuickExponential(Neg(Abs(a)));
  return {Sub(AtMost(a, Splat<V>(0)), LogarithmOfOnePlus(decay)), decay};
}
