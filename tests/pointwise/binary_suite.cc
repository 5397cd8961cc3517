#include "tests/pointwise/binary_suite.h"

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "tests/reference/number.h"

namespace gemops::test {

// An op's own test links these fixtures without the table's rows.
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(BinarySuite);

std::optional<Call> BinarySuite::ValidCall(const Argument& a,
                                           Argument b) const {
  const auto is_bool = [](const Argument& x) {
    return x.array ? x.array->dtype() == kBool
                   : x.scalar.kind() == reference::Kind::kBool;
  };
  if (row().arithmetic().refuses_bools && (is_bool(a) || is_bool(b))) {
    return std::nullopt;
  }
  const DType dtype = row().ResultType(a, b);
  if (!row().arithmetic().divides_integers || IsFloating(dtype)) {
    return row()(a, b);
  }
  if (dtype == kBool) return std::nullopt;

  const auto is_zero = [&](Number value) {
    return reference::Convert(value, dtype).is_zero();
  };
  if (b.array.has_value()) {
    const DType own = b.array->dtype();
    b.array->ForEachElement([&](uint8_t* element) {
      if (is_zero(reference::Load(own, element))) {
        reference::Store(1, own, element);
      }
    });
  } else if (is_zero(b.scalar)) {
    b.scalar = b.scalar.kind() == reference::Kind::kBool ? Number(true) : 1;
  }
  return row()(a, b);
}

void BinarySuite::Check(const Argument& a, const Argument& b,
                        Arrangement out) const {
  if (const std::optional<Call> call = ValidCall(a, b)) ExpectMatch(*call, out);
}

void BinarySuite::CheckInto(const Argument& a, const Argument& b,
                            const Array& out) const {
  if (const std::optional<Call> call = ValidCall(a, b)) {
    ExpectMatch(*call, {out});
  }
}

void BinaryOpTest::ExpectValue(const BinaryFunction& function, DType dtype,
                               Number a, Number b, Number result) const {
  SCOPED_TRACE(a.ToString() + " and " + b.ToString());
  for (const int64_t length : {1, 2, 67}) {
    ExpectResult(function(Full(dtype, {length}, a), Full(dtype, {length}, b)),
                 Full(dtype, {length}, result));
  }
}

void BinaryOpTest::ExpectZeroDivision(const Call& call) const {
  SCOPED_TRACE(call.ToString());
  const StagedCall staged(stream(), call, call.BlankOutputs());
  absl::Status status = staged.Into(stream());
  status.Update(stream().Synchronize());
  EXPECT_TRUE(Fails(status, kInvalidArgument, {"ZeroDivisionError"}));
  EXPECT_OK(stream().Synchronize());
  EXPECT_OK(staged.VerifyGaps());
}

}  // namespace gemops::test
