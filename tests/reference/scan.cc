#include "tests/reference/scan.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include "tests/reference/indexing.h"

namespace gemops::reference {
namespace {

using Line = std::vector<Number>;
using Results = std::vector<Element>;
using Solver = std::function<Results(const Line&)>;

// Each line is solved when it is first asked for.
Expected ByLines(const View& x, int64_t dim, DType dtype, const Solver& solve,
                 std::optional<int64_t> kept = std::nullopt) {
  if (x.rank() == 0) {
    return {dtype, {}, [=](DimSpan) { return solve({At(x, {})})[0]; }};
  }
  if (dim < 0) dim += x.rank();
  Dims sizes(x.sizes().begin(), x.sizes().end());
  const int64_t length = sizes[dim];
  sizes[dim] = kept.value_or(length);
  const auto solved = std::make_shared<std::vector<Results>>();
  return {dtype, sizes, [=](DimSpan index) {
            int64_t number = 0;
            for (int d = 0; d < x.rank(); ++d) {
              if (d != dim) number = number * sizes[d] + index[d];
            }
            solved->resize(x.numel() / length);
            Results& results = (*solved)[number];
            if (results.empty()) {
              Line line;
              Dims at(index.begin(), index.end());
              for (at[dim] = 0; at[dim] < length; ++at[dim]) {
                line.push_back(At(x, at));
              }
              results = solve(line);
            }
            return results[index[dim]];
          }};
}

Expected Accumulated(const View& x, int64_t dim, std::optional<DType> given,
                     bool multiplies) {
  const DType dtype =
      given.value_or(IsFloating(x.dtype()) ? x.dtype() : DType::kInt64);
  return ByLines(x, dim, dtype, [=](const Line& line) {
    Results results;
    uint64_t whole = multiplies ? 1 : 0;
    Estimate real = {static_cast<long double>(whole)};
    for (const Number each : line) {
      const Number next = Convert(each, dtype);
      if (!IsFloating(dtype)) {
        const auto bits = next.as<uint64_t>();
        whole = multiplies ? whole * bits : whole + bits;
        results.push_back({Convert(whole, dtype)});
        continue;
      }
      if (multiplies) {
        // Each factor may bring half of one rounding.
        real = real * next.as<long double>();
        real.scale += std::abs(real.value) / 32;
      } else {
        real += {next.as<long double>()};
      }
      results.push_back(real.As(dtype));
    }
    return results;
  });
}

// `find` gives the positions that a line's results come from.
template <class Find>
std::vector<Expected> Found(const View& x, int64_t dim, const Find& find,
                            std::optional<int64_t> kept = std::nullopt) {
  const auto solver = [=](bool wants_values) {
    return [=](const Line& line) {
      Results results;
      for (const int64_t at : find(line)) {
        results.push_back({wants_values ? line[at] : Number(at)});
      }
      return results;
    };
  };
  return {ByLines(x, dim, x.dtype(), solver(true), kept),
          ByLines(x, dim, DType::kInt64, solver(false), kept)};
}

bool IsBelow(Number a, Number b) {
  if (!a.is_float()) return a.as<int64_t>() < b.as<int64_t>();
  return a.as<double>() < b.as<double>() || (b.is_nan() && !a.is_nan());
}

}  // namespace

Expected Cumsum(const View& x, int64_t dim, std::optional<DType> dtype) {
  return Accumulated(x, dim, dtype, /*multiplies=*/false);
}

Expected Cumprod(const View& x, int64_t dim, std::optional<DType> dtype) {
  return Accumulated(x, dim, dtype, /*multiplies=*/true);
}

Expected Logcumsumexp(const View& x, int64_t dim) {
  return ByLines(x, dim, x.dtype(), [dtype = x.dtype()](const Line& line) {
    Results results;
    long double total = -INFINITY;
    for (const Number each : line) {
      const auto next = each.as<long double>();
      const long double gap = next == total ? 0 : std::abs(next - total);
      total = std::max(next, total) + std::log1p(std::exp(-gap));
      // The logarithm may cancel against the greatest element.
      const long double terms = std::abs(total) + std::log(results.size() + 1);
      results.push_back(Estimate{total, terms}.As(dtype));
    }
    return results;
  });
}

std::vector<Expected> RunningExtremum(End end, const View& x, int64_t dim) {
  return Found(x, dim, [end](const Line& line) {
    std::vector<int64_t> positions;
    size_t best = 0;
    for (size_t i = 0; i < line.size(); ++i) {
      const bool loses = end == End::kGreatest ? IsBelow(line[i], line[best])
                                               : IsBelow(line[best], line[i]);
      if (line[i].is_nan() || !(line[best].is_nan() || loses)) best = i;
      positions.push_back(static_cast<int64_t>(best));
    }
    return positions;
  });
}

std::vector<Expected> Sorted(const View& x, int64_t dim, bool descending,
                             std::optional<int64_t> k) {
  const auto find = [descending](const Line& line) {
    std::vector<int64_t> positions(line.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, [&](int64_t a, int64_t b) {
      return descending ? IsBelow(line[b], line[a]) : IsBelow(line[a], line[b]);
    });
    return positions;
  };
  return Found(x, dim, find, k);
}

}  // namespace gemops::reference
