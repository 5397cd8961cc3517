// Which pixels each result reads, along one axis of an image. Both back ends
// use these functions. Free of Abseil and Highway, for nvcc.
//
// A "tap" is a position that a result reads. A gradient reads too: each of its
// pixels gathers from the outputs that the input's pixel went into. So there
// are no atomics, and the order of a sum is fixed.

#ifndef GEMOPS_ENGINES_WINDOW_GEOMETRY_H_
#define GEMOPS_ENGINES_WINDOW_GEOMETRY_H_

#include <cstdint>

#include "gemops/device/lanes.h"

namespace gemops::window {

enum class Method : uint8_t {
  kMax,
  kAverage,
  kAdaptiveAverage,
  kLinear,
  kNearest,
  kReflect,
  kReplicate,
};

// Sizes and the parameters of pooling and padding are below this, so that sums
// of a few of them fit 32 bits.
inline constexpr int64_t kSizeLimit = int64_t{1} << 29;

// The rows or the columns. The defaults describe the rows of a 1-D op.
struct Axis {
  // The sizes before and after the forward op.
  int32_t input = 1;
  int32_t output = 1;
  int32_t kernel = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  // What is added before the first position. A padding op may also cut.
  int32_t padding = 0;
  // Whether an average's divisor includes the padding in its window.
  bool counts_padding = false;
  // Upsampling puts output `o` at input coordinate (o + centre) * scale, where
  // `centre` is 0 or 1/2.
  float centre = 0;
  double scale = 1;
};

// Positions in ascending order.
struct Taps {
  GEMOPS_LANES int operator[](int j) const {
    return first + j * step + (j == 2 ? skew : 0);
  }

  int first;
  int count;
  int step = 1;
  // Added to the third, since the three readers of a reflected pixel are not
  // evenly spaced.
  int skew = 0;
};

GEMOPS_LANES int Lesser(int a, int b) { return a < b ? a : b; }
GEMOPS_LANES int Greater(int a, int b) { return a < b ? b : a; }

// n / by for n >= 0. Nearly all strides and dilations are 1 or 2, and a GPU has
// no instruction that divides.
GEMOPS_LANES int Quotient(int n, int by) {
  return by <= 2 ? n >> (by - 1) : n / by;
}

// Pooling.

// The part of an output's window that lies in the input. With dilation, that
// may be nothing.
GEMOPS_LANES Taps FixedWindow(const Axis& axis, int output) {
  int first = output * axis.stride - axis.padding;
  const int last =
      Lesser(first + (axis.kernel - 1) * axis.dilation, axis.input - 1);
  if (first < 0) {
    first += Quotient(axis.dilation - 1 - first, axis.dilation) * axis.dilation;
  }
  return {first, last < first ? 0 : Quotient(last - first, axis.dilation) + 1,
          axis.dilation};
}

// The outputs whose windows span an input, whether or not dilation skips it.
GEMOPS_LANES Taps FixedReaders(const Axis& axis, int input) {
  const int padded = input + axis.padding;
  const int beyond = padded - (axis.kernel - 1) * axis.dilation - 1;
  const int first = beyond < 0 ? 0 : Quotient(beyond, axis.stride) + 1;
  const int end = Lesser(Quotient(padded, axis.stride) + 1, axis.output);
  return {first, Greater(end - first, 0)};
}

// Cuts `whole` positions into `parts` equal parts, and returns the positions
// that `part` touches. Swapping `parts` and `whole` gives a position's parts.
GEMOPS_LANES Taps ShareOf(int part, int parts, int whole) {
  const uint64_t start = static_cast<uint64_t>(part) * whole;
  const uint64_t last = start + whole - 1;
  // Dividing 32 bits takes far less time, on any device.
  const auto quotient = [&](uint64_t n) {
    return static_cast<int>(last >> 32 == 0 ? static_cast<uint32_t>(n) /
                                                  static_cast<uint32_t>(parts)
                                            : n / parts);
  };
  const int first = quotient(start);
  return {first, quotient(last) + 1 - first};
}

// This axis's factor of the number that an average is divided by.
GEMOPS_LANES int Divisor(Method method, const Axis& axis, int output) {
  if (method == Method::kAdaptiveAverage) {
    return ShareOf(output, axis.output, axis.input).count;
  }
  const int first = output * axis.stride - axis.padding;
  const int margin = axis.counts_padding ? axis.padding : 0;
  return Lesser(first + axis.kernel, axis.input + margin) -
         Greater(first, -margin);
}

// Upsampling. PyTorch rounds its coordinates as these functions do, and that
// decides which pixels are read.

GEMOPS_LANES int NearestInput(const Axis& axis, int output) {
  const float at = (static_cast<float>(output) + axis.centre) *
                   static_cast<float>(axis.scale);
  return Lesser(static_cast<int>(lanes::MinOrNaN(at, float{kSizeLimit})),
                axis.input - 1);
}

// The two inputs around an output, and the second's weight. At the far edge
// both are the same input, which then counts once.
template <class F>
struct Neighbours {
  GEMOPS_LANES Neighbours(const Axis& axis, int output) {
    const F centre = axis.centre;
    const F exact = lanes::Fma(static_cast<F>(axis.scale),
                               static_cast<F>(output) + centre, -centre);
    const F at = lanes::MinOrNaN(lanes::MaxOrNaN(exact, F{0}), F{kSizeLimit});
    first = Lesser(static_cast<int>(at), axis.input - 1);
    second = Lesser(first + 1, axis.input - 1);
    weight = first == second ? 0 : at - static_cast<F>(first);
  }

  GEMOPS_LANES F WeightOf(int input) const {
    return input == first ? 1 - weight : weight;
  }

  int first;
  int second;
  F weight;
};

// The first output whose `source_of` is at least `input`. It starts from an
// estimate, and steps until that is exactly true.
template <class Function>
GEMOPS_LANES int FirstReader(const Axis& axis, int input, Function source_of) {
  if (input <= 0) return 0;
  if (input >= axis.input || axis.scale == 0) return axis.output;
  const float estimate = (static_cast<float>(input) + axis.centre) /
                         static_cast<float>(axis.scale);
  int output =
      Lesser(static_cast<int>(lanes::MinOrNaN(estimate, float{kSizeLimit})),
             axis.output);
  while (output > 0 && source_of(output - 1) >= input) --output;
  while (output < axis.output && source_of(output) < input) ++output;
  return output;
}

// The outputs whose `source_of` is from `least` to `greatest`.
template <class Function>
GEMOPS_LANES Taps ReadersOf(const Axis& axis, int least, int greatest,
                            Function source_of) {
  const int first = FirstReader(axis, least, source_of);
  return {first, FirstReader(axis, greatest + 1, source_of) - first};
}

// Padding.

// The input that a copy reads: for nearest upsampling, and both paddings.
GEMOPS_LANES int CopiedInput(Method method, const Axis& axis, int output) {
  if (method == Method::kNearest) return NearestInput(axis, output);
  const int at = output - axis.padding;
  const int edge = Greater(Lesser(at, axis.input - 1), 0);
  return method == Method::kReflect ? 2 * edge - at : edge;
}

// An input's mirror image before the first pixel, the input's own place, and
// its mirror image after the last pixel: those of them that are in the output.
GEMOPS_LANES Taps ReflectedReaders(const Axis& axis, int input) {
  const int last = axis.input - 1;
  Taps taps = {0, 0};
  const auto add = [&](int unpadded) {
    const int output = unpadded + axis.padding;
    if (output < 0 || output >= axis.output) return;
    if (taps.count == 0) taps.first = output;
    if (taps.count == 1) taps.step = output - taps.first;
    if (taps.count == 2) taps.skew = output - taps.first - 2 * taps.step;
    ++taps.count;
  };
  if (input > 0) add(-input);
  add(input);
  if (input < last) add(2 * last - input);
  return taps;
}

GEMOPS_LANES Taps ReplicatedReaders(const Axis& axis, int input) {
  const int own = input + axis.padding;
  const int first = input == 0 ? 0 : Greater(own, 0);
  const int end =
      input == axis.input - 1 ? axis.output : Lesser(own + 1, axis.output);
  return {first, Greater(end - first, 0)};
}

// All methods. F is the type that the op computes in.

// The inputs that an output of pooling or of linear upsampling reads.
template <class F>
GEMOPS_LANES Taps ForwardTaps(Method method, const Axis& axis, int output) {
  if (method == Method::kLinear) {
    const Neighbours<F> both(axis, output);
    return {both.first, both.second - both.first + 1};
  }
  return method == Method::kAdaptiveAverage
             ? ShareOf(output, axis.output, axis.input)
             : FixedWindow(axis, output);
}

// The outputs that read an input.
template <class F>
GEMOPS_LANES Taps BackwardTaps(Method method, const Axis& axis, int input) {
  switch (method) {
    case Method::kAdaptiveAverage:
      return ShareOf(input, axis.input, axis.output);
    case Method::kLinear:
      return ReadersOf(axis, input - 1, input, [&](int output) {
        return Neighbours<F>(axis, output).first;
      });
    case Method::kNearest:
      return ReadersOf(axis, input, input,
                       [&](int output) { return NearestInput(axis, output); });
    case Method::kReflect:
      return ReflectedReaders(axis, input);
    case Method::kReplicate:
      return ReplicatedReaders(axis, input);
    default:
      return FixedReaders(axis, input);
  }
}

}  // namespace gemops::window

#endif  // GEMOPS_ENGINES_WINDOW_GEOMETRY_H_
