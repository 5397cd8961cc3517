#include "tests/reference/window.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/reference/indexing.h"

namespace gemops::reference {
namespace {

using Real = long double;
using Taps = std::vector<Tap>;

Dims OutputSizes(const Filter& filter, const View& input) {
  Dims sizes(input.sizes().begin(), input.sizes().end() - filter.axes.size());
  for (const Axis& axis : filter.axes) sizes.push_back(axis.size);
  return sizes;
}

// Visits the inputs of one output in row-major order, each with its index and
// with a tap that has its position in its plane.
template <class Visitor>
void ForEachTap(const Filter& filter, DimSpan sizes, DimSpan output,
                const Visitor& visit) {
  const bool has_rows = filter.axes.size() == 2;
  Dims input(output.begin(), output.end());
  const Taps columns = filter.axes.back().taps(output.back());
  for (const Tap& row :
       has_rows ? filter.axes[0].taps(output.end()[-2]) : Taps{{0}}) {
    if (has_rows) input.end()[-2] = row.at;
    for (const Tap& column : columns) {
      input.back() = column.at;
      visit(input, Tap{row.at * sizes.back() + column.at,
                       filter.divisor ? Real{1} / *filter.divisor
                                      : row.weight * column.weight,
                       row.coordinate + column.coordinate});
    }
  }
}

Estimate Weighted(Number x, const Tap& tap) {
  return Estimate{tap.weight, std::abs(tap.weight) + tap.coordinate} *
         x.as<Real>();
}

}  // namespace

Axis Axis::Pool(int64_t in, int64_t kernel, int64_t stride, int64_t padding,
                int64_t dilation, bool ceil_mode, bool counts_padding) {
  const int64_t room = in + 2 * padding - dilation * (kernel - 1) - 1;
  int64_t size = room < 0 ? 0 : room / stride + 1;
  // One more window starts before the end of the input, if any is left over.
  if (ceil_mode && (size - 1) * stride < room && size * stride < in + padding) {
    ++size;
  }
  return {size, [=](int64_t o) {
            Taps taps;
            int64_t padded = 0;
            for (int64_t k = 0; k < kernel; ++k) {
              const int64_t i = o * stride - padding + k * dilation;
              if (i >= 0 && i < in) taps.push_back({i});
              padded += i < in + padding;
            }
            for (Tap& tap : taps) {
              tap.weight /= counts_padding ? padded : std::ssize(taps);
            }
            return taps;
          }};
}

Axis Axis::Adaptive(int64_t in, int64_t out) {
  return {out, [=](int64_t o) {
            Taps taps;
            for (int64_t i = o * in / out; i * out < (o + 1) * in; ++i) {
              taps.push_back({i});
            }
            for (Tap& tap : taps) tap.weight /= taps.size();
            return taps;
          }};
}

Axis Axis::Nearest(int64_t in, int64_t out, double scale, bool exact) {
  const auto s = static_cast<float>(scale > 0 ? 1 / scale : Real{1} * in / out);
  return {out, [=](int64_t o) {
            const float at = (static_cast<float>(o) + (exact ? 0.5F : 0)) * s;
            return Taps{{std::min(static_cast<int64_t>(at), in - 1)}};
          }};
}

Axis Axis::Linear(int64_t in, int64_t out, double scale, bool aligned) {
  const Real s = scale > 0 ? Real{1} / scale : Real{1} * in / out;
  return {
      out, [=](int64_t o) {
        const Real at = std::clamp<Real>(
            aligned ? Real{1} * o * (in - 1) / std::max<int64_t>(out - 1, 1)
                    : (o + 0.5L) * s - 0.5L,
            0, in - 1);
        // A rounded coordinate may fall on either side of the nearest input.
        const int64_t nearest = std::llround(at);
        Taps taps;
        for (const int64_t i : {nearest - 1, nearest, nearest + 1}) {
          if (i < 0 || i >= in) continue;
          taps.push_back({i, std::max<Real>(1 - std::abs(i - at), 0), at + 1});
        }
        return taps;
      }};
}

Axis Axis::Pad(int64_t in, int64_t before, int64_t after, bool reflects) {
  return {before + in + after, [=](int64_t o) {
            const int64_t edge = std::clamp<int64_t>(o - before, 0, in - 1);
            return Taps{{reflects ? 2 * edge - (o - before) : edge}};
          }};
}

std::vector<Expected> Filter::Greatest(const View& input) const {
  const auto find = [=, *this](DimSpan index) {
    // No index is promised for a window of nothing but padding.
    std::pair<Element, Element> best = {{-HUGE_VAL}, {-1, HUGE_VAL}};
    ForEachTap(*this, input.sizes(), index, [&](DimSpan at, const Tap& tap) {
      const Number x = At(input, at);
      if (best.second.tolerance || x.is_nan() ||
          x.as<double>() > best.first.value.as<double>()) {
        best = {{x}, {tap.at}};
      }
    });
    return best;
  };
  const Dims sizes = OutputSizes(*this, input);
  return {{input.dtype(), sizes, [=](DimSpan i) { return find(i).first; }},
          {DType::kInt64, sizes, [=](DimSpan i) { return find(i).second; }}};
}

Expected Filter::Blend(const View& input) const {
  return {input.dtype(), OutputSizes(*this, input), [=, *this](DimSpan index) {
            Estimate sum;
            ForEachTap(*this, input.sizes(), index,
                       [&](DimSpan at, const Tap& tap) {
                         sum += Weighted(At(input, at), tap);
                       });
            return sum.As(input.dtype());
          }};
}

Expected Filter::Scatter(const View& grad, DimSpan input_sizes,
                         const std::optional<View>& indices) const {
  Dims strides(input_sizes.size());
  for (size_t d = 0; d < strides.size(); ++d) {
    strides[d] = CountOf(input_sizes.subspan(d + 1));
  }
  std::vector<Estimate> sums(CountOf(input_sizes));
  for (int64_t i = 0; i < grad.numel(); ++i) {
    const Dims index = IndexAt(i, grad.sizes());
    ForEachTap(*this, input_sizes, index, [&](DimSpan at, const Tap& tap) {
      if (indices && At(*indices, index).as<int64_t>() != tap.at) return;
      sums[OffsetOf(at, strides)] +=
          Weighted(At(grad, index), indices ? Tap{} : tap);
    });
  }
  return {
      grad.dtype(), Dims(input_sizes.begin(), input_sizes.end()),
      [=](DimSpan i) { return sums[OffsetOf(i, strides)].As(grad.dtype()); }};
}

}  // namespace gemops::reference
