#include "tests/reference/formulas.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <variant>
#include <vector>

#include "tests/reference/source.h"

namespace gemops::reference {
namespace {

Real Or(Real given, Real otherwise) {
  return std::isnan(given) ? otherwise : given;
}
Real Sigmoid(Real a) { return 1 / (1 + expl(-a)); }
Real Softplus(Real a) { return log1pl(expl(a)); }
Real Normal(Real a) { return erfcl(-a / sqrtl(2)) / 2; }
Real Ramp(Real a) { return std::clamp<Real>(a + 3, 0, 6) / 6; }
Real AtLeast(Real a, Real b) { return std::isnan(b) ? b : std::max(a, b); }
Real AtMost(Real a, Real b) { return std::isnan(b) ? b : std::min(a, b); }

// Ints wrap as unsigned ones do.
uint64_t Bits(Real whole) { return static_cast<int64_t>(whole); }
Real Whole(uint64_t bits) { return static_cast<int64_t>(bits); }

Real Power(const Real* x) {
  if (x[-1] == 0) return powl(x[0], x[1]);
  if (x[1] < 0) return fabsl(x[0]) == 1 ? powl(x[0], x[1]) : 0;
  uint64_t power = 1;
  for (int bit = 62; bit >= 0; --bit) {
    power *= power * ((Bits(x[1]) >> bit & 1) != 0 ? Bits(x[0]) : 1);
  }
  return Whole(power);
}

bool ShiftsOut(const Real* x) { return x[1] < 0 || x[1] >= x[-1]; }

Real Logit(Real a, Real eps) {
  if (eps >= 0) a = a < eps ? eps : std::min(a, 1 - eps);
  return logl(a / (1 - a));
}

// Twice the operand of the tanh in gelu's approximation.
Real Inner(Real a) {
  return sqrtl(8 / std::numbers::pi_v<Real>) * (a + 0.044715L * a * a * a);
}

Real GeluSlope(Real a, bool approximate) {
  const Real pi = std::numbers::pi_v<Real>;
  if (!approximate) return Normal(a) + a * expl(-a * a / 2) / sqrtl(2 * pi);
  return Sigmoid(Inner(a)) * (1 + a * Sigmoid(-Inner(a)) * sqrtl(8 / pi) *
                                      (1 + 3 * 0.044715L * a * a));
}

Real Huber(Real error, Real delta) {
  return fabsl(error) < delta ? error * error / 2
                              : delta * (fabsl(error) - delta / 2);
}

#define F(...) [](const Real* x) -> Value { return {__VA_ARGS__}; }
#define HOLDS(name, ...) \
  {name, F(static_cast<Real>(__VA_ARGS__)), 0, false, true}

// clang-format off
constexpr Formula kFormulas[] = {
    {"floor", F(floorl(x[0]))},
    {"ceil", F(ceill(x[0]))},
    {"trunc", F(truncl(x[0]))},
    {"round", F(rintl(x[0]))},
    {"frac", F(x[0] - truncl(x[0]))},
    {"sign", F(static_cast<Real>((x[0] > 0) - (x[0] < 0)))},
    {"sgn", F(static_cast<Real>((x[0] > 0) - (x[0] < 0)))},
    {"copysign", F(copysignl(x[0], x[1]))},
    {"nan_to_num", F(std::isnan(x[0]) ? Or(x[1], 0) : std::isinf(x[0]) ? x[x[0] > 0 ? 2 : 3] : x[0])},
    {"fmax", F(std::isnan(x[0]) ? x[1] : std::max(x[0], x[1]))},
    {"fmin", F(std::isnan(x[0]) ? x[1] : std::min(x[0], x[1]))},
    {"clamp", F(AtMost(AtLeast(x[0], x[1]), x[2]))},
    {"clamp_min", F(AtLeast(x[0], x[1]))},
    {"clamp_max", F(AtMost(x[0], x[1]))},
    {"masked_fill", F(x[1] != 0 ? x[2] : x[0])},

    HOLDS("eq", x[0] == x[1]),
    HOLDS("ne", x[0] != x[1]),
    HOLDS("lt", x[0] < x[1]),
    HOLDS("le", x[0] <= x[1]),
    HOLDS("gt", x[0] > x[1]),
    HOLDS("ge", x[0] >= x[1]),
    HOLDS("isnan", std::isnan(x[0])),
    HOLDS("isinf", std::isinf(x[0])),
    HOLDS("isposinf", x[0] == INFINITY),
    HOLDS("isneginf", x[0] == -INFINITY),
    HOLDS("signbit", std::signbit(x[0])),
    HOLDS("logical_and", x[0] != 0 && x[1] != 0),
    HOLDS("logical_or", x[0] != 0 || x[1] != 0),
    HOLDS("logical_xor", (x[0] != 0) != (x[1] != 0)),
    HOLDS("logical_not", x[0] == 0),
    {"bitwise_and", F(Whole(Bits(x[0]) & Bits(x[1])))},
    {"bitwise_or", F(Whole(Bits(x[0]) | Bits(x[1])))},
    {"bitwise_xor", F(Whole(Bits(x[0]) ^ Bits(x[1])))},
    {"bitwise_not", F(x[-1] == 1 ? 1 - x[0] : -1 - x[0])},
    {"bitwise_left_shift", F(ShiftsOut(x) ? 0 : Whole(Bits(x[0]) << Bits(x[1])))},
    {"bitwise_right_shift", F(floorl(ldexpl(x[0], ShiftsOut(x) ? -64 : -static_cast<int>(x[1]))))},

    {"pow", F(Power(x)), 4},
    {"atan2", F(atan2l(x[0], x[1])), 4},
    {"hypot", F(hypotl(x[0], x[1])), 4},
    {"xlogy", F(x[0] == 0 && !std::isnan(x[1]) ? 0 : x[0] * logl(x[1])), 4},
    {"logaddexp", F(std::max(x[0], x[1]) + Softplus(-fabsl(x[0] - x[1])), 1), 4, true},
    {"logit", F(Logit(x[0], x[1]), 1), 4, true},
    {"lerp", F(x[0] + x[2] * (x[1] - x[0]), (1 + fabsl(x[2])) * (fabsl(x[0]) + fabsl(x[1]))), 2, true},
    {"addcmul", F(x[-1] > 0 ? Whole(Bits(x[0]) + Bits(x[3]) * Bits(x[1]) * Bits(x[2])) : x[0] + x[3] * x[1] * x[2], x[0]), 3, true},
    {"addcdiv", F(x[0] + x[3] * x[1] / x[2], x[0]), 4, true},

    {"relu", F(AtLeast(x[0], 0))},
    {"threshold", F(x[0] <= x[1] ? x[2] : x[0])},
    {"threshold_backward", F(x[1] <= x[2] ? 0 : x[0])},
    {"leaky_relu", F(x[0] > 0 ? x[0] : x[0] * x[1]), 1},
    {"leaky_relu_backward", F(x[1] > 0 ? x[0] : x[0] * x[2]), 1},
    {"_prelu_kernel", F(x[0] > 0 ? x[0] : x[0] * x[1]), 1},
    {"hardtanh", F(AtMost(AtLeast(x[0], x[1]), x[2]))},
    {"hardtanh_backward", F(x[1] <= x[2] || x[1] >= x[3] ? 0 : x[0])},
    {"hardsigmoid", F(Ramp(x[0])), 2},
    {"hardsigmoid_backward", F(fabsl(x[1]) < 3 ? x[0] / 6 : 0), 2},
    {"hardswish", F(x[0] * Ramp(x[0])), 3},
    {"hardswish_backward", F(x[1] <= -3 ? 0 : x[1] < 3 ? x[0] * (x[1] / 3 + 0.5) : x[0], x[0]), 3, true},
    {"sigmoid_backward", F(x[0] * (1 - x[1]) * x[1]), 3, true},
    {"tanh_backward", F(x[0] * (1 - x[1] * x[1]), x[0]), 3, true},
    {"silu", F(x[0] * Sigmoid(x[0]), 0x1p-60), 6, true},
    {"silu_backward", F(x[0] * Sigmoid(x[1]) * (1 + x[1] * Sigmoid(-x[1])), x[0]), 4, true},
    {"gelu", F(x[0] * (x[1] == 1 ? Sigmoid(Inner(x[0])) : Normal(x[0])), x[0]), 4, true},
    {"gelu_backward", F(x[0] * GeluSlope(x[1], x[2] == 1), x[0]), 6, true},
    {"softplus", F(x[0] * x[1] > x[2] ? x[0] : Softplus(x[0] * x[1]) / x[1], 0x1p-60), 6, true},
    {"softplus_backward", F(x[1] * x[2] > x[3] ? x[0] : x[0] * Sigmoid(x[1] * x[2]), x[0]), 4, true},
    {"elu", F(x[2] * (x[0] > 0 ? x[0] : x[1] * expm1l(x[0] * x[3]))), 6},
    {"elu_backward", F(x[0] * (x[1] > 0 ? x[3] : x[4] * (x[5] == 1 ? x[1] + x[2] * x[3] : x[2] * x[3] * expl(x[1] * x[4]))), x[0]), 16, true},
    {"mish", F(x[0] * tanhl(Softplus(x[0])), 0x1p-60), 8, true},
    {"mish_backward", F(x[0] * (tanhl(Softplus(x[1])) + x[1] * Sigmoid(x[1]) / powl(coshl(Softplus(x[1])), 2)), x[0]), 24, true},
    {"log_sigmoid_backward", F(x[0] * Sigmoid(-x[1]), x[0]), 4, true},

    // With no reduction.
    {"mse_loss", F((x[0] - x[1]) * (x[0] - x[1])), 3, true},
    {"mse_loss_backward", F(2 * x[0] * (x[1] - x[2])), 3, true},
    {"huber_loss", F(Huber(x[0] - x[1], x[3])), 4, true},
    {"huber_loss_backward", F(x[0] * std::clamp(x[1] - x[2], -x[4], x[4])), 3, true},
    {"smooth_l1_loss", F(Huber(x[0] - x[1], x[3]) / x[3]), 5, true},
    {"smooth_l1_loss_backward", F(x[0] * std::clamp(x[1] - x[2], -x[4], x[4]) / x[4]), 4, true},
};
// clang-format on

#undef HOLDS
#undef F

Real RealOf(Number number) { return number.as<Real>(); }

Real PlainValue(const Argument& argument) {
  if (const auto* operand = std::get_if<Operand>(&argument)) {
    return operand->view() ? 0 : RealOf(At(operand->scalar().view(), {}));
  }
  if (const auto* flag = std::get_if<bool>(&argument)) return *flag;
  if (const auto* dims = std::get_if<DimSpan>(&argument)) return dims->front();
  return std::holds_alternative<std::string_view>(argument) ? 1 : NAN;
}

}  // namespace

const Formula* FindFormula(std::string_view name) {
  const Formula* found = std::ranges::find(kFormulas, name, &Formula::name);
  return found == std::end(kFormulas) ? nullptr : found;
}

Expected ByFormula(const Formula& formula, const Op& op,
                   const Argument* arguments, std::optional<DType> out) {
  using enum Parameter::Type;
  std::vector<Real> plain = {0};
  std::vector<std::pair<size_t, Source>> sources;
  // What each standing of operand promotes to.
  DType standings[] = {DType::kBool, DType::kBool, DType::kBool};
  Dims sizes;
  for (const auto& [name, type, has_default] : op.parameters()) {
    const Argument& argument = arguments[plain.size() - 1];
    plain.push_back(PlainValue(argument));
    const auto* operand = std::get_if<Operand>(&argument);
    if (operand == nullptr || type == kNumber || name == "buffer") continue;
    const Source& source =
        sources.emplace_back(plain.size() - 1, *operand).second;
    sizes = Broadcast(sizes, source.sizes());
    if (type == kCondition || name == "value") continue;
    standings[source.standing()] =
        Promote(standings[source.standing()], source.dtype());
  }
  DType dtype = standings[2];
  for (const DType lower : {standings[1], standings[0]}) {
    if (KindOf(lower) > KindOf(dtype)) dtype = lower;
  }
  if (op.facts.ints_become_floats && !IsFloating(dtype)) {
    dtype = DType::kFloat32;
  }
  if (!IsFloating(dtype)) {
    plain[0] = dtype == DType::kBool ? 1 : 8 * SizeOf(dtype);
  }
  const DType result = formula.gives_bool ? DType::kBool : dtype;

  return {out.value_or(result), sizes, [=](DimSpan index) {
            std::vector<Real> x = plain;
            for (const auto& [at, source] : sources) {
              x[at] = RealOf(Convert(source.at(index), dtype));
            }
            const auto [value, terms] = formula.apply(x.data() + 1);
            if (!IsFloating(result)) {
              return Stored(static_cast<int64_t>(value), result, out);
            }
            const auto exact = static_cast<double>(value);
            if (formula.ulps == 0) return Stored(exact, result, out);
            Element near = StoredNear(exact, formula.ulps, result, out);
            if (!near.tolerance && result == DType::kFloat32 &&
                std::isfinite(exact)) {
              // Just past the range, the greatest float is near enough too.
              near = {exact, formula.ulps * FormatOf(result).ulp(exact)};
            }
            if (near.tolerance && terms != 0) {
              *near.tolerance +=
                  formula.ulps *
                  FormatOf(IsHalf(dtype) ? DType::kFloat32 : dtype).ulp(terms);
            }
            return near;
          }};
}

}  // namespace gemops::reference
