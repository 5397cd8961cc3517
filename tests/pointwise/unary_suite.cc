#include "tests/pointwise/unary_suite.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/reference/number.h"
#include "tests/support/generate.h"

namespace gemops::test {
namespace {

Array WholeRange(DType dtype, double span) {
  if (SizeOf(dtype) == 2) return EveryBitPattern(dtype);
  Generator random(1);
  Array values(dtype, Arrange({2'000'000}));
  values.Fill([&](int64_t i) -> Number {
    const uint64_t bits = random.Bits();
    if (i % 2 == 0) return reference::Load(dtype, &bits);
    return (static_cast<double>(bits) * 0x1p-63 - 1) * span;
  });
  return values;
}

}  // namespace

// An op's own test links these fixtures without the table's rows.
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(UnarySuite);

void UnarySuite::Check(const Array& a, Arrangement out) const {
  if (Takes(a.dtype())) ExpectMatch(row()(a), out);
}

void UnaryOpTest::ExpectValues(
    const UnaryFunction& function, DType dtype,
    const std::vector<std::pair<Number, Number>>& pairs) const {
  for (const auto& [a, result] : pairs) {
    SCOPED_TRACE(a.ToString());
    for (const int64_t length : {1, 67}) {
      ExpectResult(function(Full(dtype, {length}, a)),
                   Full(dtype, {length}, result));
    }
  }
}

double WorstUlps(const Stream& stream, const UnaryFunction& function,
                 DType dtype, long double (*exact)(long double), double span) {
  const Array inputs = WholeRange(dtype, span);
  const StagedCall staged(stream, function(inputs),
                          {Blank(dtype, Arrange(inputs.sizes()))});
  EXPECT_OK(staged.Into(stream));
  const Array results = staged.Download()[0];
  const reference::FloatFormat format = reference::FormatOf(dtype);
  double worst = 0;
  for (int64_t i = 0; i < inputs.sizes()[0]; ++i) {
    const long double right = exact(inputs.Get({i}).as<double>());
    const Number rounded =
        reference::Convert(static_cast<double>(right), dtype);
    const Number result = results.Get({i});
    if (std::isfinite(rounded.as<double>()) && !result.is_nan()) {
      worst = std::max<double>(
          worst, std::abs(result.as<double>() - right) / format.ulp(right));
    } else if (!reference::Identical(rounded, result)) {
      return kInf;
    }
  }
  testing::Test::RecordProperty(absl::StrCat(dtype, "_ulps"),
                                absl::StrCat(worst));
  return worst;
}

namespace {

TEST_P(UnarySuite, EveryLength) {
  Generator random(1);
  for (const DType dtype : kAllDTypes) {
    for (const int64_t length : EdgeLengths()) {
      const Arrangement shifted = {.offset = random.Between(0, 1) * length % 5};
      Check(random.Data(dtype, Arrange({length}, shifted), Mix::kOrdinary),
            shifted);
    }
  }
}

TEST_P(UnarySuite, EverySpecialAndNarrowValue) {
  for (const DType dtype : kAllDTypes) {
    Check(Vector(dtype, SpecialValues(dtype)));
    if (SizeOf(dtype) == 1) Check(Iota(dtype, Arrange({256})));
    if (SizeOf(dtype) == 2) Check(EveryBitPattern(dtype));
  }
  Check(UntidyBools({1000}));
}

TEST_P(UnarySuite, ErrorBound) {
  const reference::UnaryOp& op = row().arithmetic();
  if (op.exact == nullptr) GTEST_SKIP() << "the other tests check every bit";
  for (const DType dtype : kFloats) {
    EXPECT_LT(WorstUlps(stream(), row(), dtype, op.exact, 10),
              SizeOf(dtype) == 2 ? 0.501 : op.ulps)
        << NameOf(dtype);
  }
}

// The first layout takes a tuned loop, if there is one. The others interpret.
TEST_P(UnarySuite, SameBitsInAnyLayout) {
  for (const DType dtype : kFloats) {
    const Array x = Generator(5).Data(dtype, Arrange({70, 64}), Mix::kWild);
    const StagedCall tuned(stream(), row()(x),
                           {Blank(dtype, Arrange({70, 64}))});
    ASSERT_OK(tuned.Into(stream()));
    const Array first = tuned.Download()[0];
    for (const Layout& part :
         {Layout{{70, 3}, {64, 1}}, Layout{{64, 70}, {1, 64}},
          Layout{{1}, {1}, 99}, Layout{{900}, {3}}}) {
      ExpectWritten(row()(x.Alias(part)), first.Alias(part));
    }
  }
}

TEST_P(UnarySuite, Matrices) {
  Generator random(2);
  int turn = 0;
  for (const Dims& sizes : {Dims{67, 131}, Dims{64, 128}, Dims{301, 3}}) {
    for (const Arrangement in :
         {kRowMajor, kTransposed, kMisaligned, kPadded, kStepped, kFlipped}) {
      for (const DType dtype : SomeDTypes(++turn)) {
        const Array a = random.Data(dtype, Arrange(sizes, in), Mix::kWild);
        Check(a);
        Check(a, kTransposed);
      }
    }
  }
  Check(random.Data(kFloat32, Arrange({520, 1024}), Mix::kOrdinary));
}

TEST_P(UnarySuite, NumbersAndHostScalars) {
  ExpectNewMatch(row()(3));
  ExpectNewMatch(row()(0.1));
  ExpectNewMatch(row()(OnHost(ZeroDim(kFloat64, 0.1))));
}

TEST_P(UnarySuite, NewResultFollowsTheOperandsStrides) {
  ExpectNewMatch(row()(Iota(kInt32, Arrange({3, 4}, kTransposed))), Dims{1, 3});
  ExpectNewMatch(row()(Iota(kFloat32, Arrange({3, 4}, kStepped))), Dims{4, 1});
}

TEST_P(UnarySuite, InPlace) {
  Generator random(3);
  for (const DType dtype : kFloats) {
    for (const Layout& layout :
         {Arrange({1003}, kMisaligned), Arrange({37, 67}, kPadded)}) {
      const Array x = random.Data(dtype, layout, Mix::kOrdinary);
      ExpectMatch(row()(x), {x});
    }
  }
}

TEST_P(UnarySuite, EveryPairOfInputAndOutDTypes) {
  Generator random(4);
  for (const DType dtype : kAllDTypes) {
    const Call call = row()(random.Data(dtype, Arrange({260}), Mix::kWild));
    if (!Takes(dtype)) {
      ExpectError(call, kUnimplemented, {"bool"});
      continue;
    }
    for (const DType out : kAllDTypes) {
      const Array output = Blank(out, Arrange({260}));
      if (row().keeps_dtype() ? out == dtype : IsFloating(out)) {
        ExpectMatch(call, {output});
      } else {
        ExpectRefused(call, {output}, {std::string(NameOf(out))});
      }
    }
  }
}

TEST_P(UnarySuite, RandomCases) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Generator random(seed);
    const Dims sizes =
        random.Sizes(static_cast<int>(random.Between(0, 5)), 6000);
    const DType dtype = random.Pick(kAllDTypes);
    if (!Takes(dtype)) continue;
    const Call call =
        row()(random.Data(dtype, random.InputLayout(sizes), Mix::kWild));
    ExpectMatch(call,
                {Blank(call.Expect()[0].dtype, random.OutputLayout(sizes))});
  }
}

}  // namespace
}  // namespace gemops::test
