// Pooling, upsampling and padding. Along each of the last dims, an output has a
// list of the inputs that it reads.

#ifndef GEMOPS_TESTS_REFERENCE_WINDOW_H_
#define GEMOPS_TESTS_REFERENCE_WINDOW_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "tests/reference/reference.h"

namespace gemops::reference {

struct Tap {
  int64_t at;
  long double weight = 1;
  // The size of the coordinate that the weight came from, whose rounding shows.
  long double coordinate = 0;
};

struct Axis {
  // An average over the elements that are not padding, unless `counts_padding`.
  static Axis Pool(int64_t in, int64_t kernel, int64_t stride, int64_t padding,
                   int64_t dilation, bool ceil_mode, bool counts_padding);
  static Axis Adaptive(int64_t in, int64_t out);
  // A `scale` that is not positive is ignored.
  static Axis Nearest(int64_t in, int64_t out, double scale, bool exact);
  static Axis Linear(int64_t in, int64_t out, double scale, bool aligned);
  static Axis Pad(int64_t in, int64_t before, int64_t after, bool reflects);

  int64_t size;
  std::function<std::vector<Tap>(int64_t output)> taps;
};

struct Filter {
  // Each output's last NaN or first greatest input, and where that is. An
  // output that has one input is a copy of it.
  std::vector<Expected> Greatest(const View& input) const;
  // Each output's weighted sum.
  Expected Blend(const View& input) const;
  // The gradient of Blend, or with `indices` that of Greatest.
  Expected Scatter(const View& grad, DimSpan input_sizes,
                   const std::optional<View>& indices = std::nullopt) const;

  std::vector<Axis> axes;
  // Its reciprocal stands in for every weight.
  std::optional<int64_t> divisor = std::nullopt;
};

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_WINDOW_H_
