// The reference: reductions.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>

#include "tests/reference/indexing.h"
#include "tests/reference/number.h"
#include "tests/reference/reference.h"

namespace gemops::reference {
namespace {

// The input elements that reduce to one output element.
struct Group {
  const View& input;
  int64_t first;
  DimSpan sizes;
  DimSpan strides;

  template <class Visitor>
  void ForEach(const Visitor& visit) const {
    if (CountOf(sizes) == 0) return;  // However long the other dims are.
    ForEachOffset(sizes, strides, first, [&](int64_t offset) {
      visit(Load(input.dtype(), input.data(), offset));
    });
  }
};

// A result of `dtype` whose every element is `fold` of its group.
template <class Fold>
Expected Reduce(const View& input, DimSpan dims, bool keepdim, DType dtype,
                Fold fold) {
  Dims sizes, strides, group_sizes, group_strides;
  for (int d = 0; d < input.rank(); ++d) {
    const bool reduced = dims.empty() || std::ranges::count(dims, d) > 0 ||
                         std::ranges::count(dims, d - input.rank()) > 0;
    if (reduced) {
      group_sizes.push_back(input.sizes()[d]);
      group_strides.push_back(input.strides()[d]);
    }
    if (!reduced || keepdim) {
      sizes.push_back(reduced ? 1 : input.sizes()[d]);
      strides.push_back(input.strides()[d]);
    }
  }
  return {dtype, sizes, [=](DimSpan index) -> Element {
            return fold(Group{input, OffsetOf(index, strides), group_sizes,
                              group_strides});
          }};
}

struct Winner {
  Number value = 0;
  int64_t index = -1;
};

bool Greater(Number a, Number b) {
  return a.is_float() ? a.as<double>() > b.as<double>()
                      : a.as<int64_t>() > b.as<int64_t>();
}

Winner FindWinner(const Group& group, End end) {
  const auto beats = [end](Number a, Number b) {
    return end == End::kGreatest ? Greater(a, b) : Greater(b, a);
  };
  Winner winner;
  int64_t index = 0;
  group.ForEach([&](Number value) {
    if (index == 0 || (!winner.value.is_nan() &&
                       (value.is_nan() || beats(value, winner.value)))) {
      winner = {value, index};
    }
    ++index;
  });
  return winner;
}

// The sum of the elements, each converted to the float `dtype`, with the error
// that any well-ordered summation stays within. Halves add up in float32.
Element FloatSum(const Group& group, DType dtype) {
  constexpr double kRoundingsAllowed = 32;
  long double sum = 0;
  long double magnitude = 0;
  double non_finite = 0;
  bool all_whole = true;
  group.ForEach([&](Number number) {
    const double value = Convert(number, dtype).as<double>();
    if (!std::isfinite(value)) {
      non_finite += value;
      return;
    }
    sum += value;
    magnitude += std::abs(value);
    all_whole = all_whole && value == std::trunc(value);
  });
  const FloatFormat format = FormatOf(IsHalf(dtype) ? DType::kFloat32 : dtype);
  const auto total = static_cast<double>(sum) + non_finite;
  // Overflow depends on the order, and is unspecified.
  if (magnitude > format.max() && !std::isnan(non_finite)) {
    return {total, std::numeric_limits<double>::infinity()};
  }
  // Small whole numbers add exactly in any order, so one lost element shows.
  if (non_finite != 0 || (all_whole && magnitude * format.epsilon() <= 2)) {
    return {total, 0};
  }
  return {total, kRoundingsAllowed * format.epsilon() *
                     static_cast<double>(magnitude)};
}

int64_t Nonzeros(const Group& group) {
  int64_t count = 0;
  group.ForEach([&](Number value) { count += value.is_zero() ? 0 : 1; });
  return count;
}

template <class Term>
long double SumOf(const Group& group, Term term) {
  long double sum = 0;
  group.ForEach([&](Number x) { sum += term(x.as<long double>()); });
  return sum;
}

DType TotalType(const View& input, std::optional<DType> dtype) {
  return dtype.value_or(IsFloating(input.dtype()) ? input.dtype()
                                                  : DType::kInt64);
}

DType TruthType(const View& input, std::optional<DType> out) {
  return out.value_or(input.dtype() == DType::kUInt8 ? DType::kUInt8
                                                     : DType::kBool);
}

}  // namespace

Expected CountNonzero(const View& input, DimSpan dims) {
  return Reduce(input, dims, false, DType::kInt64,
                [](const Group& group) { return Element{Nonzeros(group)}; });
}

Expected Any(const View& input, DimSpan dims, bool keepdim,
             std::optional<DType> out) {
  return Reduce(
      input, dims, keepdim, TruthType(input, out),
      [](const Group& group) { return Element{Nonzeros(group) > 0}; });
}

Expected All(const View& input, DimSpan dims, bool keepdim,
             std::optional<DType> out) {
  return Reduce(input, dims, keepdim, TruthType(input, out),
                [](const Group& group) {
                  return Element{Nonzeros(group) == CountOf(group.sizes)};
                });
}

Expected FirstValue(End end, const View& input, DimSpan dims, bool keepdim) {
  return Reduce(input, dims, keepdim, input.dtype(), [end](const Group& group) {
    return Element{FindWinner(group, end).value};
  });
}

Expected FirstIndex(End end, const View& input, DimSpan dims, bool keepdim) {
  return Reduce(input, dims, keepdim, DType::kInt64, [end](const Group& group) {
    return Element{FindWinner(group, end).index};
  });
}

Expected Extremum(End end, const View& input, DimSpan dims, bool keepdim) {
  return Reduce(input, dims, keepdim, input.dtype(), [end](const Group& group) {
    const Number value = FindWinner(group, end).value;
    return value.is_zero() ? Element{value, 0} : Element{value};
  });
}

Expected Sum(const View& input, DimSpan dims, bool keepdim,
             std::optional<DType> dtype) {
  const DType result = TotalType(input, dtype);
  return Reduce(input, dims, keepdim, result, [=](const Group& group) {
    if (!IsFloating(result)) {
      uint64_t sum = 0;
      group.ForEach(
          [&](Number value) { sum += Convert(value, result).as<int64_t>(); });
      return Element{Convert(sum, result)};
    }
    Element sum = FloatSum(group, result);
    if (sum.tolerance > 0 && std::isfinite(sum.value.as<double>())) {
      *sum.tolerance += FormatOf(result).ulp(sum.value.as<double>());
    }
    return sum;
  });
}

Expected Mean(const View& input, DimSpan dims, bool keepdim,
              std::optional<DType> dtype) {
  const DType result = dtype.value_or(input.dtype());
  const double epsilon = FormatOf(result).epsilon();
  const double denorm_min = FormatOf(result).denorm_min();
  return Reduce(input, dims, keepdim, result, [=](const Group& group) {
    const Element sum =
        FloatSum(group, IsHalf(result) ? DType::kFloat32 : result);
    const auto count = static_cast<double>(CountOf(group.sizes));
    const double mean = sum.value.as<double>() / count;
    const double rounding =
        std::isfinite(mean) ? std::abs(mean) * epsilon + denorm_min : 0;
    return Element{mean, sum.tolerance.value_or(0) / count + rounding};
  });
}

Expected NanSum(const View& input, DimSpan dims, bool keepdim,
                std::optional<DType> dtype) {
  const DType result = TotalType(input, dtype);
  if (!IsFloating(result)) return Sum(input, dims, keepdim, dtype);
  return Reduce(input, dims, keepdim, result, [=](const Group& group) {
    Estimate sum;
    group.ForEach([&](Number x) {
      if (!x.is_nan()) sum += {Convert(x, result).as<long double>()};
    });
    return sum.As(result);
  });
}

Expected Prod(const View& input, DimSpan dims, bool keepdim,
              std::optional<DType> dtype) {
  const DType result = TotalType(input, dtype);
  return Reduce(input, dims, keepdim, result, [=](const Group& group) {
    uint64_t whole = 1;
    long double real = 1;
    group.ForEach([&](Number x) {
      x = Convert(x, result);
      real *= x.as<long double>();
      if (!x.is_float()) whole *= x.as<int64_t>();
    });
    if (!IsFloating(result)) return Element{Convert(whole, result)};
    return Estimate{real, std::abs(real) * std::sqrt(CountOf(group.sizes))}.As(
        result);
  });
}

Expected Variance(const View& input, DimSpan dims, double correction,
                  bool keepdim, bool takes_root) {
  return Reduce(input, dims, keepdim, input.dtype(), [=](const Group& group) {
    const long double count = CountOf(group.sizes);
    long double mean = SumOf(group, std::identity()) / count;
    // Undoes the sum's rounding, which would give equal numbers a variance.
    mean += SumOf(group, [&](long double x) { return x - mean; }) / count;
    const long double variance =
        SumOf(group, [&](long double x) { return (x - mean) * (x - mean); }) /
        (count - correction);
    return Estimate{takes_root ? std::sqrt(variance) : variance}.As(
        group.input.dtype());
  });
}

Expected LogSumExp(const View& input, DimSpan dims, bool keepdim) {
  const DType result =
      IsFloating(input.dtype()) ? input.dtype() : DType::kFloat32;
  return Reduce(input, dims, keepdim, result, [=](const Group& group) {
    auto peak = FindWinner(group, End::kGreatest).value.as<long double>();
    if (!std::isfinite(peak)) peak = 0;
    const long double excess = std::log(
        SumOf(group, [&](long double x) { return std::exp(x - peak); }));
    return Estimate{peak + excess, std::abs(peak) + 1}.As(result);
  });
}

Expected VectorNorm(const View& input, double order, DimSpan dims, bool keepdim,
                    std::optional<DType> dtype) {
  const DType result = dtype.value_or(input.dtype());
  return Reduce(input, dims, keepdim, result, [=](const Group& group) {
    if (order == 0) return Element{Convert(Nonzeros(group), result)};
    if (std::isinf(order)) {
      double extreme = order > 0 ? 0 : -order;
      group.ForEach([&](Number x) {
        const double size = std::abs(x.as<double>());
        if (x.is_nan() || (order > 0 ? size > extreme : size < extreme)) {
          extreme = size;
        }
      });
      return Element{extreme};
    }
    const long double sum = SumOf(group, [&](long double x) {
      return order == 2 ? x * x : std::pow(std::abs(x), order);
    });
    return Estimate{std::pow(sum, 1.0L / order)}.As(result);
  });
}

}  // namespace gemops::reference
