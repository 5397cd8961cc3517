// The work of the window engine. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_WINDOW_WORK_H_
#define GEMOPS_ENGINES_WINDOW_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/window/geometry.h"

namespace gemops::window {

// How a result comes from its taps. Each back end has a kernel for each.
enum class Combination : uint8_t {
  kCopy,         // It is its one tap's bits.
  kMax,          // The first of the greatest, or the last NaN.
  kMaxGradient,  // The sum of those whose index is this pixel's.
  kSum,          // Their sum, which an average then divides.
  kSumOfShares,  // Each is first divided by its own window's divisor.
  kWeightedSum,  // Each is first multiplied by its weight.
};

// What is computed, whatever the memory.
struct Filter {
  GEMOPS_LANES bool averages() const {
    return method == Method::kAverage || method == Method::kAdaptiveAverage;
  }

  GEMOPS_LANES Combination combination() const {
    if (method == Method::kMax) {
      return is_backward ? Combination::kMaxGradient : Combination::kMax;
    }
    if (method == Method::kLinear) return Combination::kWeightedSum;
    if (averages()) {
      return is_backward ? Combination::kSumOfShares : Combination::kSum;
    }
    return is_backward ? Combination::kSum : Combination::kCopy;
  }

  // An axis's size in the image that is read, and in the one that is written.
  GEMOPS_LANES int SourceSize(const Axis& axis) const {
    return is_backward ? axis.output : axis.input;
  }
  GEMOPS_LANES int ResultSize(const Axis& axis) const {
    return is_backward ? axis.input : axis.output;
  }

  // What a result reads, for any combination but kCopy.
  template <class F>
  GEMOPS_LANES Taps TapsOf(const Axis& axis, int result) const {
    return is_backward ? BackwardTaps<F>(method, axis, result)
                       : ForwardTaps<F>(method, axis, result);
  }

  // The divisor of an average's window, given Divisor() along both axes.
  template <class F>
  GEMOPS_LANES F DivisorOf(F of_rows, F of_columns) const {
    return divisor_override != 0 ? static_cast<F>(divisor_override)
                                 : of_rows * of_columns;
  }

  Method method;
  bool is_backward;
  Axis rows;
  Axis columns;
  int64_t divisor_override = 0;
};

// Both images are dense as [planes, height, width, channels]. A row-major
// tensor has one channel in each of many planes, and a channels-last one has a
// plane for each of its batch. No plane has 2^31 elements. The dtype is a
// float, unless the work only copies.
struct Work : Filter {
  // The elements in a plane of each.
  GEMOPS_LANES int64_t source_plane() const {
    return int64_t{SourceSize(rows)} * SourceSize(columns) * channels;
  }
  GEMOPS_LANES int64_t result_plane() const {
    return int64_t{ResultSize(rows)} * ResultSize(columns) * channels;
  }

  DType dtype;
  int64_t planes;
  int32_t channels;
  const std::byte* source;
  std::byte* result;
  // Of max pooling, laid out as its output: where each maximum was, as row *
  // width + column. The forward op writes them unless this is null.
  int64_t* indices;
};

}  // namespace gemops::window

#endif  // GEMOPS_ENGINES_WINDOW_WORK_H_
