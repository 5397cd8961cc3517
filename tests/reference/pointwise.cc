// The reference: pointwise ops.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>

#include "tests/reference/indexing.h"
#include "tests/reference/number.h"
#include "tests/reference/reference.h"

namespace gemops::reference {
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

// Ints wrap as unsigned ones do.
template <int kAlpha>
int64_t IntScaledSum(int64_t a, int64_t b) {
  return static_cast<int64_t>(a + kAlpha * static_cast<uint64_t>(b));
}

template <int kAlpha>
constexpr auto kFloatScaledSum =
    []<class T>(T a, T b) { return std::fma(T{kAlpha}, b, a); };

int64_t IntMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(a * static_cast<uint64_t>(b));
}

int64_t IntNeg(int64_t a) { return IntMul(a, -1); }
int64_t IntAbs(int64_t a) { return a < 0 ? IntNeg(a) : a; }

constexpr auto kFloatMul = []<class T>(T a, T b) { return a * b; };
constexpr auto kFloatFmod = []<class T>(T a, T b) { return std::fmod(a, b); };
constexpr auto kGreater = []<class T>(T a, T b) {
  return std::isnan(b) ? b : std::max(a, b);
};
constexpr auto kLesser = []<class T>(T a, T b) {
  return std::isnan(b) ? b : std::min(a, b);
};
constexpr auto kFloatNeg = []<class T>(T a) { return -a; };
constexpr auto kFloatAbs = []<class T>(T a) { return std::abs(a); };
constexpr auto kInverse = []<class T>(T a) { return 1 / a; };
constexpr auto kRoot = []<class T>(T a) { return std::sqrt(a); };
constexpr auto kInverseRoot = []<class T>(T a) { return 1 / std::sqrt(a); };

constexpr BinaryOp kBinaryOps[] = {
    {"add", IntScaledSum<1>, kFloatScaledSum<1>, kFloatScaledSum<1>,
     BinaryOp::kNumbers},
    {"sub", IntScaledSum<-1>, kFloatScaledSum<-1>, kFloatScaledSum<-1>,
     BinaryOp::kNumbers, false, true},
    {"mul", IntMul, kFloatMul, kFloatMul, BinaryOp::kSingleB},
    {"div", nullptr, kFloatTrueDiv, kFloatTrueDiv, BinaryOp::kSingleB},
    {"div_trunc", IntTruncDiv, kFloatTruncDiv, kFloatTruncDiv,
     BinaryOp::kSingleB, true},
    {"div_floor", IntFloorDiv, kFloatFloorDiv, kFloatFloorDiv,
     BinaryOp::kSingleB, true},
    {"floor_divide", IntFloorDiv, kFloatFloorDiv, kFloatFloorDiv,
     BinaryOp::kSingleB, true},
    {"remainder", IntRemainder, kFloatRemainder, kFloatRemainder,
     BinaryOp::kNothing, true},
    {"fmod", IntFmod, kFloatFmod, kFloatFmod, BinaryOp::kNothing, true},
    {"maximum", kGreater, kGreater, kGreater},
    {"minimum", kLesser, kLesser, kLesser},
};

constexpr UnaryOp kUnaryOps[] = {
    {"neg", IntNeg, kFloatNeg, kFloatNeg},
    {"abs", IntAbs, kFloatAbs, kFloatAbs},
    {"reciprocal", nullptr, kInverse, kInverse},
    {"sqrt", nullptr, kRoot, kRoot},
    {"rsqrt", nullptr, kInverseRoot, kInverseRoot},
    {.name = "exp", .exact = expl, .ulps = 1.1},
    {.name = "tanh", .exact = tanhl, .ulps = 3},
};

template <class Row, size_t kSize>
const Row* Find(const Row (&rows)[kSize], std::string_view name) {
  const Row* row = std::ranges::find(rows, name, &Row::name);
  return row == std::end(rows) ? nullptr : row;
}

// An operand, kept past the call that it was an argument of.
class Source {
 public:
  explicit Source(const Operand& operand)
      : is_scalar_(operand.view() == nullptr),
        view_(is_scalar_ ? operand.scalar().view() : *operand.view()),
        scalar_(is_scalar_ ? At(view_, {}) : Number(0)) {}

  DimSpan sizes() const { return view_.sizes(); }

  bool is_number() const { return view_.rank() == 0; }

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

DType ReadAs(DType dtype, bool stays_wide) {
  return stays_wide && IsHalf(dtype) ? DType::kFloat32 : dtype;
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

// A result computed in `dtype`, as the destination holds it.
Element Stored(Number result, DType dtype, std::optional<DType> out) {
  result = Convert(result, dtype);
  return {out.has_value() ? Convert(result, *out) : result};
}

// The same for a result that is within `ulps` of `exact` until it is rounded.
Element StoredNear(double exact, double ulps, DType dtype,
                   std::optional<DType> out) {
  const Element rounded = Stored(exact, dtype, out);
  if (!std::isfinite(rounded.value.as<double>())) return rounded;
  const auto ulp = [&](DType of) { return FormatOf(of).ulp(exact); };
  double tolerance = IsHalf(dtype)
                         ? ulps * ulp(DType::kFloat32) + ulp(dtype) / 2
                         : ulps * ulp(dtype);
  if (out.value_or(dtype) != dtype) tolerance += ulp(*out) / 2;
  return {exact, tolerance};
}

}  // namespace

const BinaryOp* FindBinary(std::string_view name) {
  return Find(kBinaryOps, name);
}

const UnaryOp* FindUnary(std::string_view name) {
  return Find(kUnaryOps, name);
}

DType ResultType(const BinaryOp& op, const Operand& a, const Operand& b) {
  const DType dtype = PromoteOperands(Source(a), Source(b));
  return op.integer == nullptr && !IsFloating(dtype) ? DType::kFloat32 : dtype;
}

Expected Binary(const BinaryOp& op, const Operand& a, const Operand& b,
                std::optional<DType> out) {
  const Source left(a);
  const Source right(b);
  const DType dtype = ResultType(op, a, b);
  const bool numbers = op.stays_wide != BinaryOp::kNothing;
  const DType a_dtype = ReadAs(dtype, numbers && left.is_number());
  const DType b_dtype = ReadAs(dtype, op.stays_wide == BinaryOp::kSingleB
                                          ? CountOf(right.sizes()) == 1
                                          : numbers && right.is_number());
  return {out.value_or(dtype), Broadcast(left.sizes(), right.sizes()),
          [=](DimSpan index) {
            return Stored(Apply(op, dtype, Convert(left.at(index), a_dtype),
                                Convert(right.at(index), b_dtype)),
                          dtype, out);
          }};
}

Expected ScaledSum(const Operand& a, const Operand& b, Number alpha,
                   std::optional<DType> out) {
  const Source left(a);
  const Source right(b);
  const DType dtype = PromoteOperands(left, right);
  const auto fuse = [factor = Convert(alpha, ReadAs(dtype, true)), dtype](
                        Number x, Number y) -> Number {
    if (!IsFloating(dtype)) {
      return IntScaledSum<1>(x.as<int64_t>(),
                             IntMul(factor.as<int64_t>(), y.as<int64_t>()));
    }
    if (dtype == DType::kFloat64) {
      return std::fma(factor.as<double>(), y.as<double>(), x.as<double>());
    }
    return std::fma(factor.as<float>(), y.as<float>(), x.as<float>());
  };
  return {
      out.value_or(dtype), Broadcast(left.sizes(), right.sizes()),
      [=](DimSpan index) {
        return Stored(
            fuse(Convert(left.at(index), ReadAs(dtype, left.is_number())),
                 Convert(right.at(index), ReadAs(dtype, right.is_number()))),
            dtype, out);
      }};
}

Expected Unary(const UnaryOp& op, const Operand& a, std::optional<DType> out) {
  const Source source(a);
  const DType dtype = op.integer != nullptr || IsFloating(source.dtype())
                          ? source.dtype()
                          : DType::kFloat32;
  return {out.value_or(dtype), Broadcast(source.sizes(), {}),
          [=](DimSpan index) {
            const Number x = Convert(source.at(index), dtype);
            if (!IsFloating(dtype)) {
              return Stored(op.integer(x.as<int64_t>()), dtype, out);
            }
            if (op.exact != nullptr) {
              return StoredNear(static_cast<double>(op.exact(x.as<double>())),
                                op.ulps, dtype, out);
            }
            return Stored(dtype == DType::kFloat64 ? op.float64(x.as<double>())
                                                   : op.float32(x.as<float>()),
                          dtype, out);
          }};
}

Expected Where(const Operand& condition, const Operand& a, const Operand& b) {
  const Source test(condition);
  const Source yes(a);
  const Source no(b);
  const DType dtype = PromoteOperands(yes, no);
  return {dtype, Broadcast(test.sizes(), Broadcast(yes.sizes(), no.sizes())),
          [=](DimSpan index) -> Element {
            const bool holds = test.at(index).as<int64_t>() != 0;
            return {Convert((holds ? yes : no).at(index), dtype)};
          }};
}

Expected Mantissa(const Operand& a) {
  const Source source(a);
  return {source.dtype(), Broadcast(source.sizes(), {}),
          [=](DimSpan index) -> Element {
            int exponent = 0;
            return {std::frexp(source.at(index).as<double>(), &exponent)};
          }};
}

Expected BinaryExponent(const Operand& a) {
  const Source source(a);
  return {DType::kInt32, Broadcast(source.sizes(), {}),
          [=](DimSpan index) -> Element {
            const auto x = source.at(index).as<double>();
            return {std::isfinite(x) && x != 0 ? std::ilogb(x) + 1 : 0};
          }};
}

}  // namespace gemops::reference
