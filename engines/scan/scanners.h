// The arithmetic of scans, on single values of type L. Free of Abseil, for
// nvcc.
//
// A State summarizes a run of elements. Lift returns the state of one element,
// Merge that of two adjacent runs in their order, and Value the scan's result
// at the end of a run.

#ifndef GEMOPS_ENGINES_SCAN_SCANNERS_H_
#define GEMOPS_ENGINES_SCAN_SCANNERS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "gemops/device/lanes.h"

namespace gemops::scan {

enum class Scanner : uint8_t { kSum, kProduct, kLogSumExp, kMax, kMin };

// clang-format off
template <class L>
struct Sum {
  using State = L;

  GEMOPS_LANES State Identity() const { return 0; }
  GEMOPS_LANES State Lift(L x, int64_t) const { return x; }
  GEMOPS_LANES State Merge(State a, State b) const { return lanes::Add(a, b); }
  GEMOPS_LANES L Value(State s) const { return s; }
};

// For floats, this must take one element at a time: the product of a later run
// alone could overflow, even where the running product is 0.
template <class L>
struct Product {
  using State = L;

  GEMOPS_LANES State Identity() const { return 1; }
  GEMOPS_LANES State Lift(L x, int64_t) const { return x; }
  GEMOPS_LANES State Merge(State a, State b) const { return lanes::Mul(a, b); }
  GEMOPS_LANES L Value(State s) const { return s; }
};
// clang-format on

// A product that stores its exponent separately. It cannot overflow, so its
// runs may be merged in any grouping.
template <class L>
struct ScaledProduct {
  struct State {
    L fraction;  // Of magnitude in [1/2, 1), if it is finite and not 0.
    int32_t exponent;
  };

  GEMOPS_LANES State Identity() const { return {L{0.5}, 1}; }
  GEMOPS_LANES State Lift(L x, int64_t) const {
    int exponent = 0;
    const L fraction = std::frexp(x, &exponent);
    return {fraction, exponent};
  }
  GEMOPS_LANES State Merge(State a, State b) const {
    const int32_t far = 1 << 29;
    const L fraction = a.fraction * b.fraction;
    const bool is_small = std::fabs(fraction) < L{0.5};
    return {is_small ? 2 * fraction : fraction,
            std::clamp(a.exponent + b.exponent - is_small, -far, far)};
  }
  GEMOPS_LANES L Value(State s) const {
    return std::ldexp(s.fraction, s.exponent);
  }
};

template <class L>
struct LogSumExp {
  // The sum is e^maximum * (1 + rest).
  struct State {
    L maximum;
    L rest;
  };

  GEMOPS_LANES State Identity() const {
    return {-std::numeric_limits<L>::infinity(), 0};
  }
  GEMOPS_LANES State Lift(L x, int64_t) const { return {x, 0}; }
  GEMOPS_LANES State Merge(State a, State b) const {
    const State high = a.maximum < b.maximum ? b : a;
    const State low = a.maximum < b.maximum ? a : b;
    // Subtracting equal infinities would give NaN. A NaN input still reaches
    // `rest`.
    const L below =
        low.maximum == high.maximum ? 0 : low.maximum - high.maximum;
    return {high.maximum, high.rest + (1 + low.rest) * std::exp(below)};
  }
  GEMOPS_LANES L Value(State s) const { return s.maximum + std::log1p(s.rest); }
};

template <class L>
struct Extreme {
  struct State {
    L value;
    int64_t index;  // Negative if the run is empty.
  };

  GEMOPS_LANES State Identity() const { return {0, -1}; }
  GEMOPS_LANES State Lift(L x, int64_t position) const { return {x, position}; }
  GEMOPS_LANES State Merge(State a, State b) const {
    const bool wins = lanes::IsNaN(b.value) || a.index < 0 ||
                      (is_least ? b.value <= a.value : b.value >= a.value);
    return wins && b.index >= 0 ? b : a;
  }
  GEMOPS_LANES L Value(State s) const { return s.value; }

  bool is_least;
};

template <class S>
concept FindsIndex = requires(typename S::State state) { state.index; };

template <class S>
GEMOPS_LANES S ScannerOf([[maybe_unused]] Scanner scanner) {
  S own = {};
  if constexpr (FindsIndex<S>) own.is_least = scanner == Scanner::kMin;
  return own;
}

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_SCANNERS_H_
