// BinarySuite: dtypes, and the values on which fast arithmetic goes wrong.

#include <cmath>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "tests/pointwise/binary_suite.h"
#include "tests/reference/number.h"
#include "tests/support/generate.h"

namespace gemops::test {
namespace {

using reference::KindOf;

// Two dense vectors that hold every pair of `values`.
struct Pairs {
  Pairs(DType dtype, const std::vector<Number>& values)
      : a(dtype, Arrange({std::ssize(values) * std::ssize(values)})),
        b(a.Clone()) {
    a.Fill([&](int64_t i) { return values[i / std::ssize(values)]; });
    b.Fill([&](int64_t i) { return values[i % std::ssize(values)]; });
  }

  Array a;
  Array b;
};

// Small numbers, and those within 2 of plus or minus each power of two.
std::vector<Number> AroundPowersOfTwo(const std::vector<int>& exponents) {
  std::vector<Number> values = {0, 1, -1, 2, -2, 3, -3, 7, -7, 1000003};
  for (const int exponent : exponents) {
    for (int step = -2; step <= 2; ++step) {
      const uint64_t value = (uint64_t{1} << exponent) + step;
      values.insert(values.end(), {value, -value});
    }
  }
  return values;
}

TEST_P(BinarySuite, PromotesEveryPairOfDTypes) {
  Generator random(1);
  for (const DType left : kAllDTypes) {
    for (const DType right : kAllDTypes) {
      const Array a = random.Data(left, Arrange({131}), Mix::kWild);
      const Array b = random.Data(right, Arrange({131}), Mix::kWild);
      const Array a0 = random.Data(left, {}, Mix::kOrdinary);
      const Array b0 = random.Data(right, {}, Mix::kOrdinary);
      const Number scalar = random.Value(right, Mix::kOrdinary);
      for (const std::optional<Call>& call :
           {ValidCall(a, b), ValidCall(a, b0), ValidCall(a0, b),
            ValidCall(a0, b0), ValidCall(a, OnHost(b0)),
            ValidCall(OnHost(a0), b), ValidCall(a, b0.Alias(Arrange({1}))),
            ValidCall(a, scalar), ValidCall(scalar, a), ValidCall(a0, scalar),
            ValidCall(a0.Get({}), scalar)}) {
        if (call.has_value()) ExpectNewMatch(*call);
      }
    }
  }
}

TEST_P(BinarySuite, ConvertsToAnyOutOfNoLowerKind) {
  Generator random(2);
  for (const DType dtype : kAllDTypes) {
    const Array a = random.Data(dtype, Arrange({2051}), Mix::kWild);
    const Array b = random.Data(dtype, Arrange({2051}), Mix::kWild);
    const std::optional<Call> call = ValidCall(a, b);
    if (!call.has_value()) continue;
    for (const DType out : kAllDTypes) {
      const Array output = Blank(out, Arrange({2051}));
      if (KindOf(out) >= KindOf(row().ResultType(a, b))) {
        ExpectMatch(*call, {output});
      } else {
        ExpectRefused(*call, {output}, {std::string(NameOf(out))});
      }
    }
  }
}

TEST_P(BinarySuite, BigMixedDTypes) {
  Generator random(3);
  const Array a = random.Data(kBFloat16, Arrange({400, 1000}), Mix::kOrdinary);
  Check(a, random.Data(kFloat32, Arrange({400, 1000}), Mix::kOrdinary));
  CheckInto(a, random.Data(kInt32, Arrange({1000}), Mix::kOrdinary),
            Blank(kFloat64, Arrange({400, 1000}, kPadded)));
}

TEST_P(BinarySuite, EveryPairOfSpecialValues) {
  for (const DType dtype : kAllDTypes) {
    const std::vector<Number>& values = SpecialValues(dtype);
    const Pairs pairs(dtype, values);
    Check(pairs.a, pairs.b);
    for (const Number value : values) {
      Check(Vector(dtype, values), value);
      Check(value, Vector(dtype, values));
    }
  }
}

// One slow lane must not disturb its neighbours, nor they it.
TEST_P(BinarySuite, RareSpecialValuesAmongOrdinaryOnes) {
  Generator random(4);
  for (const DType dtype : kAllDTypes) {
    const auto make = [&] {
      Array array(dtype, Arrange({20000}));
      array.Fill([&](int64_t) {
        return random.Value(dtype, random.OneIn(40) ? Mix::kWild : Mix::kSmall);
      });
      return array;
    };
    const Array a = make();
    Check(a, make());
  }
}

TEST_P(BinarySuite, EveryPairOfBytes) {
  for (const DType dtype : {kUInt8, kInt8}) {
    std::vector<Number> values;
    values.reserve(256);
    for (int value = 0; value < 256; ++value) values.emplace_back(value);
    const Pairs pairs(dtype, values);
    Check(pairs.a, pairs.b);
    // A scalar may be prepared into other arithmetic.
    const Array all = Vector(dtype, values);
    for (const Number value : values) Check(all, value);
  }
}

TEST_P(BinarySuite, Every16BitValue) {
  Generator random(5);
  for (const DType dtype : {kInt16, kFloat16, kBFloat16}) {
    const Array other = random.Data(dtype, Arrange({65536}), Mix::kWild);
    Check(EveryBitPattern(dtype), other);
    Check(other, EveryBitPattern(dtype));
    for (const Number scalar : {Number(1), Number(-7), Number(0.1)}) {
      Check(EveryBitPattern(dtype), scalar);
    }
  }
}

TEST_P(BinarySuite, AnyNonZeroByteIsTrue) {
  Check(UntidyBools({1000}), Full(kInt8, {1000}, -2));
  Check(Full(kFloat32, {1000}, 5), UntidyBools({1000}));
  Check(UntidyBools({1000}), UntidyBools({3, 1}));
}

// Where floats stop holding every integer, and where narrower paths end.
TEST_P(BinarySuite, IntegersAroundPowersOfTwo) {
  for (const DType dtype : {kInt32, kInt64}) {
    const std::vector<Number> values = AroundPowersOfTwo(
        dtype == kInt32 ? std::vector{15, 16, 23, 24, 30, 31}
                        : std::vector{24, 31, 32, 51, 52, 53, 62, 63});
    const Pairs pairs(dtype, values);
    Check(pairs.a, pairs.b);
    Check(pairs.b, pairs.a);
    const Array all = Vector(dtype, values);
    for (const Number value : values) Check(all, value);
  }
}

// Whole vectors of one magnitude, so that a path for that magnitude is taken.
TEST_P(BinarySuite, IntegersNearMultiples) {
  constexpr int64_t kRun = 256;
  Generator random(6);
  for (const DType dtype : {kInt16, kInt32, kInt64}) {
    const int bits = 8 * SizeOf(dtype) - 1;
    const Array b(dtype, Arrange({(bits - 1) * kRun}));
    const Array a = b.Clone();
    for (int64_t i = 0; i < b.sizes()[0]; ++i) {
      const int width = 2 + static_cast<int>(i / kRun);
      const auto dividend = static_cast<int64_t>(random.Bits() >> (64 - width));
      const int64_t divisor = 1 + (dividend >> random.Between(1, width));
      const int64_t multiple = dividend - dividend % divisor;
      const int64_t near = multiple - random.Between(0, 1);
      a.Set({i}, random.OneIn(2) ? near : -near);
      b.Set({i}, random.OneIn(2) ? divisor : -divisor);
    }
    Check(a, b);
  }
}

// An approximate reciprocal errs most in the greatest quotients of each
// divisor.
TEST_P(BinarySuite, Every16BitDivisorNearItsLastMultiple) {
  const Array b = EveryBitPattern(kInt16);
  b.Set({0}, 1);
  const Array a = b.Clone();
  for (const int64_t end : {32767, -32768}) {
    for (const int64_t back : {int64_t{0}, end / 32767}) {
      a.Fill([&](int64_t i) {
        return end - end % b.Get({i}).as<int64_t>() - back;
      });
      Check(a, b);
    }
  }
}

// The quotient rounds to a whole number that the exact one is just short of.
TEST_P(BinarySuite, FloatsNearMultiples) {
  constexpr int64_t kRun = 1024;
  Generator random(7);
  for (const DType dtype : kFloats) {
    const reference::FloatFormat format = reference::FormatOf(dtype);
    const int widths = format.fraction_bits + 5;
    // Ordinary, near the denormals, and near overflow.
    for (const int scale :
         {0, format.min_exponent() - 4, format.max_exponent - widths - 6}) {
      const Array b(dtype, Arrange({widths * kRun}));
      b.Fill([&](int64_t) {
        return std::ldexp(random.Value(dtype, Mix::kOrdinary).as<double>(),
                          scale);
      });
      const Array a = b.Clone();
      a.Fill([&](int64_t i) {
        const int64_t limit = Pow2(static_cast<int>(i / kRun));
        const auto quotient =
            static_cast<double>(random.Between(-limit, limit));
        const auto nudge = static_cast<double>(random.Between(-1, 1));
        return quotient * b.Get({i}).as<double>() *
               (1 + nudge * format.epsilon());
      });
      Check(a, b);
    }
  }
}

}  // namespace
}  // namespace gemops::test
