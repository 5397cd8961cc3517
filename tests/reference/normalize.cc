#include "tests/reference/normalize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tests/reference/indexing.h"

namespace gemops::reference {
namespace {

using Real = long double;

// The element that is `position`-th in row-major order.
Real Nth(const View& view, int64_t position) {
  int64_t offset = 0;
  for (int d = view.rank(); d-- > 0; position /= view.sizes()[d]) {
    offset += position % view.sizes()[d] * view.strides()[d];
  }
  return Load(view.dtype(), view.data(), offset).as<double>();
}

Real NthOr(const std::optional<View>& view, int64_t position, Real absent) {
  return view ? Nth(*view, position) : absent;
}

// A result whose elements `at` gives by their row-major position.
template <class At>
Expected ByPosition(DType dtype, DimSpan given, const At& at) {
  const Dims sizes(given.begin(), given.end());
  return {dtype, sizes, [=](DimSpan index) {
            int64_t position = 0;
            for (size_t d = 0; d < sizes.size(); ++d) {
              position = position * sizes[d] + index[d];
            }
            const Estimate estimate = at(position);
            return estimate.As(dtype);
          }};
}

// Calls `compute` once for each index that is asked for.
template <class Compute>
auto Remembered(const Compute& compute) {
  const auto known =
      std::make_shared<std::map<int64_t, decltype(compute(0))>>();
  return [=](int64_t i) {
    if (!known->contains(i)) known->emplace(i, compute(i));
    return known->at(i);
  };
}

template <class Term>
Estimate SumOver(const Sets& sets, int64_t set, Term term) {
  Estimate sum;
  for (int64_t layer = 0; layer < sets.layers; ++layer) {
    for (int64_t i = 0; i < sets.run; ++i) {
      sum += term((layer * sets.count + set) * sets.run + i);
    }
  }
  return sum;
}

// The lines along a dim, each known by its first position.
struct Lines {
  Lines(const View& view, int64_t dim) {
    if (view.rank() == 0) return;
    if (dim < 0) dim += view.rank();
    length = view.sizes()[dim];
    inner = CountOf(view.sizes().subspan(dim + 1));
  }

  int64_t Of(int64_t position) const {
    return position - position / inner % length * inner;
  }

  int64_t length = 1;
  int64_t inner = 1;
};

// Gives the logarithm of the softmax at a position.
auto LogShares(const View& x, const Lines& lines) {
  const auto exponents = Remembered([=](int64_t first) {
    Real peak = -INFINITY;
    Real sum = 0;
    for (int64_t i = 0; i < lines.length; ++i) {
      peak = std::max(peak, Nth(x, first + i * lines.inner));
    }
    for (int64_t i = 0; i < lines.length; ++i) {
      sum += std::exp(Nth(x, first + i * lines.inner) - peak);
    }
    return std::pair(peak, std::log(sum));
  });
  return [=](int64_t position) {
    const auto [peak, excess] = exponents(lines.Of(position));
    const Real value = Nth(x, position) - peak - excess;
    return Estimate{value, 1 - value};
  };
}

}  // namespace

Expected Softmax(const View& x, int64_t dim, bool takes_log) {
  const auto log_share = LogShares(x, Lines(x, dim));
  return ByPosition(x.dtype(), x.sizes(), [=](int64_t position) {
    const Estimate logarithm = log_share(position);
    const Real share = std::exp(logarithm.value);
    if (takes_log) return logarithm;
    return Estimate{share, share == 0 ? 0 : share * logarithm.scale};
  });
}

Expected SoftmaxBackward(const View& grad, const View& y, int64_t dim,
                         bool takes_log) {
  const Lines lines(y, dim);
  const auto total = Remembered([=](int64_t first) {
    Estimate sum;
    for (int64_t i = 0; i < lines.length; ++i) {
      const int64_t at = first + i * lines.inner;
      sum += Estimate{Nth(grad, at) * (takes_log ? 1 : Nth(y, at))};
    }
    return sum;
  });
  return ByPosition(y.dtype(), y.sizes(), [=](int64_t position) {
    const Real own = Nth(y, position);
    Estimate result =
        total(lines.Of(position)) * -(takes_log ? std::exp(own) : own);
    return result += Estimate{Nth(grad, position) * (takes_log ? 1 : own)};
  });
}

Expected MeanClassLoss(const View& scores, const View& target,
                       bool has_logits) {
  const Lines lines(scores, 1);
  return ByPosition(scores.dtype(), {}, [=](int64_t) {
    const auto log_share = LogShares(scores, lines);
    Estimate sum;
    for (int64_t i = 0; i < target.numel(); ++i) {
      const auto own = static_cast<int64_t>(Nth(target, i));
      const int64_t at = (i / lines.inner * lines.length + own) * lines.inner +
                         i % lines.inner;
      sum += has_logits ? log_share(at) : Estimate{Nth(scores, at)};
    }
    return sum * (-1.0L / target.numel());
  });
}

Norm Norm::Layer(DimSpan sizes, size_t dims, bool centers) {
  const DimSpan shape = sizes.last(dims);
  Dims kept(sizes.begin(), sizes.end() - dims);
  const int64_t rows = CountOf(kept);
  kept.resize(sizes.size(), 1);
  return {{1, rows, CountOf(shape), kept},
          {rows, CountOf(shape), 1, Dims(shape.begin(), shape.end())},
          centers};
}

Norm Norm::Batch(DimSpan sizes) {
  const Sets channels = {
      sizes[0], sizes[1], CountOf(sizes.subspan(2)), {sizes[1]}};
  return {channels, channels};
}

Norm Norm::Group(DimSpan sizes, int64_t groups) {
  return {{1,
           sizes[0] * groups,
           CountOf(sizes.subspan(1)) / groups,
           {sizes[0], groups}},
          Batch(sizes).parameters};
}

std::vector<Expected> Norm::Forward(const View& x,
                                    const std::optional<View>& weight,
                                    const std::optional<View>& bias,
                                    double epsilon,
                                    DType statistics_dtype) const {
  const Real share = 1.0L / (statistics.layers * statistics.run);
  const auto mean = Remembered([=, *this](int64_t set) {
    if (!centers) return Estimate{};
    return SumOver(statistics, set,
                   [&](int64_t at) { return Estimate{Nth(x, at)}; }) *
           share;
  });
  const auto rstd = Remembered([=, *this](int64_t set) {
    const Real middle = mean(set).value;
    const Estimate squares = SumOver(statistics, set, [&](int64_t at) {
      const Real away = Nth(x, at) - middle;
      return Estimate{away * away};
    });
    return Estimate{1 / std::sqrt(squares.value * share + epsilon)};
  });
  const auto value = [=, *this](int64_t position) {
    const int64_t set = statistics.Of(position);
    const int64_t own = parameters.Of(position);
    const Real standard =
        (Nth(x, position) - mean(set).value) * rstd(set).value;
    // The mean may err by a rounding of the deviation, but not of itself.
    Estimate result =
        Estimate{standard, std::abs(standard) + (centers ? 1 : 0)} *
        NthOr(weight, own, 1);
    return result += Estimate{NthOr(bias, own, 0)};
  };
  std::vector results = {ByPosition(x.dtype(), x.sizes(), value)};
  if (centers) {
    results.push_back(ByPosition(statistics_dtype, statistics.sizes, mean));
  }
  results.push_back(ByPosition(statistics_dtype, statistics.sizes, rstd));
  return results;
}

std::vector<Expected> Norm::Backward(const View& grad, const View& x,
                                     const std::optional<View>& mean,
                                     const View& rstd,
                                     const std::optional<View>& weight) const {
  const auto standard = [=, *this](int64_t at) {
    const int64_t set = statistics.Of(at);
    const Real value = (Nth(x, at) - NthOr(mean, set, 0)) * Nth(rstd, set);
    return Estimate{value, std::abs(value) + std::abs(Nth(rstd, set))};
  };
  const auto slope = [=, *this](int64_t at) {
    return Nth(grad, at) * NthOr(weight, parameters.Of(at), 1);
  };
  const Real share = -1.0L / (statistics.layers * statistics.run);
  const auto sums = Remembered([=, *this](int64_t set) {
    return std::pair(
        SumOver(statistics, set,
                [&](int64_t at) { return standard(at) * slope(at); }) *
            share,
        SumOver(statistics, set, [&](int64_t at) {
          return Estimate{slope(at)};
        }) * (centers ? share : 0));
  });
  const auto of_input = [=, *this](int64_t position) {
    const int64_t set = statistics.Of(position);
    auto [tilt, result] = sums(set);
    result += tilt * standard(position).value;
    result += Estimate{slope(position)};
    return result * Nth(rstd, set);
  };
  const auto of_weight = [=, *this](int64_t set) {
    return SumOver(parameters, set,
                   [&](int64_t at) { return standard(at) * Nth(grad, at); });
  };
  const auto of_bias = [=, *this](int64_t set) {
    return SumOver(parameters, set,
                   [&](int64_t at) { return Estimate{Nth(grad, at)}; });
  };
  const DType dtype = weight ? weight->dtype() : x.dtype();
  return {ByPosition(x.dtype(), x.sizes(), of_input),
          ByPosition(dtype, parameters.sizes, of_weight),
          ByPosition(dtype, parameters.sizes, of_bias)};
}

}  // namespace gemops::reference
