#include "tests/reference.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"
#include "gemops/pointwise/operand.h"
#include "tests/indexing.h"
#include "tests/number.h"

namespace gemops::reference {
namespace {

Number At(const View& view, DimSpan index) {
  return Load(view.dtype(), view.data(), OffsetOf(index, view.strides()));
}

bool IsHalf(DType dtype) { return IsFloating(dtype) && SizeOf(dtype) == 2; }

}  // namespace

// Checking.

namespace {

bool Accepts(const Element& element, DType dtype, Number actual) {
  if (Identical(element.value, actual)) return true;
  if (!element.tolerance.has_value()) return false;
  return std::isinf(*element.tolerance) ||
         Identical(Convert(element.value, dtype), actual) ||
         std::abs(actual.as<double>() - element.value.as<double>()) <=
             *element.tolerance;
}

absl::Status CheckShape(const Expected& expected, const View& actual) {
  if (actual.dtype() == expected.dtype &&
      actual.sizes() == DimSpan(expected.sizes)) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrCat("result is ", actual.dtype(), Format(actual.sizes()),
                   ", expected ", expected.dtype, Format(expected.sizes)));
}

}  // namespace

absl::Status CheckElement(const Expected& expected, DimSpan index,
                          Number actual) {
  const Element element = expected.at(index);
  if (Accepts(element, expected.dtype, actual)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(
      "element ", Format(index), " of ", expected.dtype, Format(expected.sizes),
      " is ", actual.ToString(), ", expected ", element.value.ToString(),
      element.tolerance ? absl::StrCat(" within ", *element.tolerance) : ""));
}

absl::Status Check(const Expected& expected, const View& actual) {
  absl::Status status = CheckShape(expected, actual);
  Dims index(expected.sizes.size(), 0);
  for (int64_t left = CountOf(expected.sizes); left > 0 && status.ok();
       --left) {
    status = CheckElement(expected, index, At(actual, index));
    Advance(index, expected.sizes);
  }
  return status;
}

absl::Status CheckSample(const Expected& expected, const View& actual,
                         int64_t samples) {
  const int64_t count = CountOf(expected.sizes);
  if (count <= samples) return Check(expected, actual);
  std::vector<int64_t> positions = {0, count - 1};
  std::mt19937_64 random(count);
  for (int64_t i = 0; i < samples; ++i) {
    positions.push_back(static_cast<int64_t>(random() % count));
  }
  absl::Status status = CheckShape(expected, actual);
  for (size_t i = 0; i < positions.size() && status.ok(); ++i) {
    const Dims index = IndexAt(positions[i], expected.sizes);
    status = CheckElement(expected, index, At(actual, index));
  }
  return status;
}

Expected Same(const View& view) {
  return {view.dtype(), Dims(view.sizes().begin(), view.sizes().end()),
          [view](DimSpan index) { return Element{At(view, index)}; }};
}

// Pointwise ops.

namespace {

int64_t IntTruncDiv(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return b == -1 ? static_cast<int64_t>(-static_cast<uint64_t>(a)) : a / b;
}

int64_t IntFmod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

// Whether what truncation leaves has the wrong sign for a floored division.
template <class T>
bool OpposesDivisor(T left, T b) {
  return left != 0 && (left < 0) != (b < 0);
}

int64_t IntFloorDiv(int64_t a, int64_t b) {
  return IntTruncDiv(a, b) - (OpposesDivisor(IntFmod(a, b), b) ? 1 : 0);
}

int64_t IntRemainder(int64_t a, int64_t b) {
  const int64_t left = IntFmod(a, b);
  return OpposesDivisor(left, b) ? left + b : left;
}

constexpr auto kFloatTrueDiv = []<class T>(T a, T b) { return a / b; };

constexpr auto kFloatTruncDiv = []<class T>(T a, T b) {
  return std::trunc(a / b);
};

constexpr auto kFloatFloorDiv = []<class T>(T a, T b) {
  if (b == 0) return a / b;
  const T left = std::fmod(a, b);
  T quotient = (a - left) / b;
  if (OpposesDivisor(left, b)) quotient -= 1;
  if (quotient == 0) return std::copysign(T{0}, a / b);
  const T floor = std::floor(quotient);
  return quotient - floor > T{0.5} ? floor + 1 : floor;
};

constexpr auto kFloatRemainder = []<class T>(T a, T b) {
  const T left = std::fmod(a, b);
  return OpposesDivisor(left, b) ? left + b : left;
};

// An operand, kept past the call that it was an argument of.
class Source {
 public:
  explicit Source(const Operand& operand)
      : is_scalar_(operand.view() == nullptr),
        view_(is_scalar_ ? operand.scalar().view() : *operand.view()),
        scalar_(is_scalar_ ? At(view_, {}) : Number(0)) {}

  DimSpan sizes() const { return view_.sizes(); }

  // Scalars, 0-dim tensors and other tensors, in rising order.
  int standing() const {
    return is_scalar_ ? 0 : 1 + std::min(view_.rank(), 1);
  }

  DType dtype() const {
    return is_scalar_ && scalar_.is_float() ? DType::kFloat32 : view_.dtype();
  }

  // The element that broadcasts to `index`.
  Number at(DimSpan index) const {
    if (is_scalar_) return scalar_;
    const DimSpan own = index.last(view_.rank());
    int64_t offset = 0;
    for (size_t d = 0; d < own.size(); ++d) {
      if (view_.sizes()[d] != 1) offset += own[d] * view_.strides()[d];
    }
    return Load(view_.dtype(), view_.data(), offset);
  }

 private:
  bool is_scalar_;
  View view_;
  Number scalar_;
};

DType PromoteOperands(const Source& a, const Source& b) {
  if (a.standing() == b.standing()) return Promote(a.dtype(), b.dtype());
  if (a.standing() < b.standing()) return PromoteOperands(b, a);
  return KindOf(b.dtype()) > KindOf(a.dtype()) ? b.dtype() : a.dtype();
}

Dims Broadcast(DimSpan a, DimSpan b) {
  if (a.size() < b.size()) std::swap(a, b);
  Dims sizes(a.begin(), a.end());
  for (size_t d = 0; d < b.size(); ++d) {
    if (b[d] != 1) sizes[a.size() - b.size() + d] = b[d];
  }
  return sizes;
}

Number Apply(const BinaryOp& op, DType dtype, Number a, Number b) {
  if (!IsFloating(dtype)) return op.integer(a.as<int64_t>(), b.as<int64_t>());
  if (dtype == DType::kFloat64) {
    return op.float64(a.as<double>(), b.as<double>());
  }
  return op.float32(a.as<float>(), b.as<float>());
}

}  // namespace

constinit const BinaryOp kTrueDiv = {nullptr, kFloatTrueDiv, kFloatTrueDiv,
                                     true};
constinit const BinaryOp kTruncDiv = {IntTruncDiv, kFloatTruncDiv,
                                      kFloatTruncDiv, true};
constinit const BinaryOp kFloorDiv = {IntFloorDiv, kFloatFloorDiv,
                                      kFloatFloorDiv, true};
constinit const BinaryOp kRemainder = {IntRemainder, kFloatRemainder,
                                       kFloatRemainder, false};

DType ResultType(const BinaryOp& op, const Operand& a, const Operand& b) {
  const DType dtype = PromoteOperands(Source(a), Source(b));
  return op.integer == nullptr && !IsFloating(dtype) ? DType::kFloat32 : dtype;
}

Expected Binary(const BinaryOp& op, const Operand& a, const Operand& b,
                std::optional<DType> out) {
  const Source left(a);
  const Source right(b);
  const DType dtype = ResultType(op, a, b);
  const bool wide_b =
      op.keeps_single_b_wide && IsHalf(dtype) && CountOf(right.sizes()) == 1;
  const DType b_dtype = wide_b ? DType::kFloat32 : dtype;
  return {out.value_or(dtype), Broadcast(left.sizes(), right.sizes()),
          [=](DimSpan index) {
            const Number result =
                Convert(Apply(op, dtype, Convert(left.at(index), dtype),
                              Convert(right.at(index), b_dtype)),
                        dtype);
            return Element{out.has_value() ? Convert(result, *out) : result};
          }};
}

// Shape ops.

Expected Cat(absl::Span<const View> inputs, int64_t dim,
             std::optional<DType> out) {
  DType promoted = inputs[0].dtype();
  std::vector<View> parts;
  for (const View& input : inputs) {
    promoted = Promote(promoted, input.dtype());
    if (input.rank() != 1 || input.sizes()[0] != 0) parts.push_back(input);
  }
  const DType dtype = out.value_or(promoted);
  if (parts.empty()) return {dtype, {0}, nullptr};

  if (dim < 0) dim += parts[0].rank();
  Dims sizes(parts[0].sizes().begin(), parts[0].sizes().end());
  sizes[dim] = 0;
  std::vector<int64_t> starts;
  for (const View& part : parts) {
    starts.push_back(sizes[dim]);
    sizes[dim] += part.sizes()[dim];
  }
  return {dtype, sizes, [=](DimSpan index) {
            const auto part = std::ranges::upper_bound(starts, index[dim]) - 1;
            Dims within(index.begin(), index.end());
            within[dim] -= *part;
            return Element{
                Convert(At(parts[part - starts.begin()], within), dtype)};
          }};
}

// Reductions.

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

// The first NaN, or else the first element that no other `beats`.
Winner FindWinner(const Group& group, bool (*beats)(Number, Number)) {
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

// The sum of the elements, each converted to `accumulator`, with the error that
// any well-ordered summation in that dtype stays within.
Element Sum(const Group& group, DType accumulator) {
  constexpr double kRoundingsAllowed = 32;
  long double sum = 0;
  double magnitude = 0;
  double non_finite = 0;
  bool all_whole = true;
  group.ForEach([&](Number number) {
    const double value = accumulator == DType::kFloat64 ? number.as<double>()
                                                        : number.as<float>();
    if (!std::isfinite(value)) {
      non_finite += value;
      return;
    }
    sum += value;
    magnitude += std::abs(value);
    all_whole = all_whole && value == std::trunc(value);
  });
  const FloatFormat format = FormatOf(accumulator);
  const auto total = static_cast<double>(sum) + non_finite;
  // Overflow depends on the order, and is unspecified.
  if (magnitude > format.max() && !std::isnan(non_finite)) {
    return {total, std::numeric_limits<double>::infinity()};
  }
  // Small whole numbers add exactly in any order, so one lost element shows.
  if (non_finite != 0 || (all_whole && magnitude * format.epsilon() <= 2)) {
    return {total, 0};
  }
  return {total, kRoundingsAllowed * format.epsilon() * magnitude};
}

}  // namespace

Expected CountNonzero(const View& input, DimSpan dims) {
  return Reduce(input, dims, false, DType::kInt64, [](const Group& group) {
    int64_t count = 0;
    group.ForEach([&](Number value) { count += value.is_zero() ? 0 : 1; });
    return Element{count};
  });
}

Expected Max(const View& input) {
  return Reduce(input, {}, false, input.dtype(), [](const Group& group) {
    const Number value = FindWinner(group, Greater).value;
    // The sign among tied zeros is unspecified.
    return value.is_zero() ? Element{value, 0} : Element{value};
  });
}

Expected MaxValues(const View& input, int64_t dim, bool keepdim) {
  return Reduce(input, {dim}, keepdim, input.dtype(), [](const Group& group) {
    return Element{FindWinner(group, Greater).value};
  });
}

Expected MaxIndices(const View& input, int64_t dim, bool keepdim) {
  return Reduce(input, {dim}, keepdim, DType::kInt64, [](const Group& group) {
    return Element{FindWinner(group, Greater).index};
  });
}

Expected Mean(const View& input, DimSpan dims, bool keepdim,
              std::optional<DType> dtype) {
  const DType result = dtype.value_or(input.dtype());
  const double epsilon = FormatOf(result).epsilon();
  const double denorm_min = FormatOf(result).denorm_min();
  return Reduce(input, dims, keepdim, result, [=](const Group& group) {
    const Element sum = Sum(group, IsHalf(result) ? DType::kFloat32 : result);
    const auto count = static_cast<double>(CountOf(group.sizes));
    const double mean = sum.value.as<double>() / count;
    const double rounding =
        std::isfinite(mean) ? std::abs(mean) * epsilon + denorm_min : 0;
    return Element{mean, sum.tolerance.value_or(0) / count + rounding};
  });
}

}  // namespace gemops::reference
