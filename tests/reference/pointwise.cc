// The reference: pointwise ops.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numbers>
#include <optional>
#include <string_view>
#include <utility>

#include "tests/reference/indexing.h"
#include "tests/reference/number.h"
#include "tests/reference/reference.h"
#include "tests/reference/source.h"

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

long double Sigmoid(long double a) { return 1 / (1 + expl(-a)); }

// Newton's steps, on whichever of erf and the log of erfc does not cancel.
long double InverseErf(long double a) {
  const long double size = fabsl(a);
  if (!(size < 1)) return size == 1 ? a * INFINITY : NAN;
  long double x = size < 0.5 ? size : sqrtl(-logl(1 - size));
  for (int step = 0; step < 6; ++step) {
    const long double slope = expl(-x * x) * 2 * std::numbers::inv_sqrtpi;
    x +=
        (size < 0.5 ? size - erfl(x) : logl(erfcl(x) / (1 - size)) * erfcl(x)) /
        slope;
  }
  return copysignl(x, a);
}

constexpr UnaryOp kUnaryOps[] = {
    {"neg", IntNeg, kFloatNeg, kFloatNeg},
    {"abs", IntAbs, kFloatAbs, kFloatAbs},
    {"reciprocal", nullptr, kInverse, kInverse},
    {"sqrt", nullptr, kRoot, kRoot},
    {"rsqrt", nullptr, kInverseRoot, kInverseRoot},
    {.name = "exp", .exact = expl, .ulps = 1.1},
    {.name = "tanh", .exact = tanhl, .ulps = 3},
    {.name = "exp2", .exact = exp2l, .ulps = 4},
    {.name = "expm1", .exact = expm1l, .ulps = 4},
    {.name = "log", .exact = logl, .ulps = 4},
    {.name = "log2", .exact = log2l, .ulps = 4},
    {.name = "log10", .exact = log10l, .ulps = 4},
    {.name = "log1p", .exact = log1pl, .ulps = 4},
    {.name = "sin", .exact = sinl, .ulps = 4},
    {.name = "cos", .exact = cosl, .ulps = 4},
    {.name = "tan", .exact = tanl, .ulps = 4},
    {.name = "asin", .exact = asinl, .ulps = 4},
    {.name = "acos", .exact = acosl, .ulps = 4},
    {.name = "atan", .exact = atanl, .ulps = 4},
    {.name = "sinh", .exact = sinhl, .ulps = 4},
    {.name = "cosh", .exact = coshl, .ulps = 4},
    {.name = "asinh", .exact = asinhl, .ulps = 4},
    {.name = "acosh", .exact = acoshl, .ulps = 4},
    {.name = "atanh", .exact = atanhl, .ulps = 4},
    {.name = "erf", .exact = erfl, .ulps = 4},
    {.name = "erfc", .exact = erfcl, .ulps = 4},
    {.name = "erfinv", .exact = InverseErf, .ulps = 4},
    {.name = "sigmoid", .exact = Sigmoid, .ulps = 4},
};

template <class Row, size_t kSize>
const Row* Find(const Row (&rows)[kSize], std::string_view name) {
  const Row* row = std::ranges::find(rows, name, &Row::name);
  return row == std::end(rows) ? nullptr : row;
}

DType ReadAs(DType dtype, bool stays_wide) {
  return stays_wide && IsHalf(dtype) ? DType::kFloat32 : dtype;
}

Number Apply(const BinaryOp& op, DType dtype, Number a, Number b) {
  if (!IsFloating(dtype)) return op.integer(a.as<int64_t>(), b.as<int64_t>());
  if (dtype == DType::kFloat64) {
    return op.float64(a.as<double>(), b.as<double>());
  }
  return op.float32(a.as<float>(), b.as<float>());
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
