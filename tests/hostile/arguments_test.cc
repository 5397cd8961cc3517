// Whatever it is given, an op gives a clear error or the right result.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gemops/normalize/channel_norm.h"
#include "gemops/shape/fill.h"
#include "gemops/shape/roll.h"
#include "gemops/shape/triangle.h"
#include "tests/hostile/fuzzer.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

// Stands for a valid call that has no memory to run in.
const absl::Status kUnbacked = absl::CancelledError("unbacked");

bool IsRefusal(const absl::Status& status) {
  return status.code() == kInvalidArgument || status.code() == kOutOfRange ||
         status.code() == kUnimplemented;
}

// Validation is the same on every back end, so this is the CPU's best alone.
class ArgumentsTest : public testing::TestWithParam<Sample> {
 protected:
  // Calls the op with views of the fuzzer's in place of its inputs and outputs.
  // Without `sizes`, all but one input stay the call's own, and that one keeps
  // its dtype.
  void Try(const Call& call, std::optional<DimSpan> sizes) {
    std::string trace = absl::StrCat(call.op, " ", call.arguments);
    const auto draw = [&](const MutableView& view) {
      absl::StrAppend(&trace, "\n  ", Describe(view));
      return view;
    };
    std::vector<View> inputs;
    bool backed = true;
    const int64_t last = std::ssize(call.inputs) - 1;
    const int64_t replaced = sizes ? 0 : fuzzer_.Between(0, last);
    for (const Array& own : call.inputs) {
      if (!sizes && std::ssize(inputs) != replaced) {
        inputs.push_back(own.view());
        continue;
      }
      const View& input = inputs.emplace_back(
          draw(sizes ? fuzzer_.AnyView(input_, fuzzer_.SizesLike(*sizes))
                     : fuzzer_.AnyView(input_, own.dtype(),
                                       fuzzer_.SizesLike(own.sizes()))));
      backed = backed && IsValid(input) && input_.Holds(input);
    }
    const bool valid = std::ranges::all_of(inputs, IsValid);

    std::vector<View> results;
    const auto provider =
        [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
      EXPECT_TRUE(valid) << "asked for a destination: " << trace;
      Arena& arena = outputs_.at(results.size());
      MutableView out = draw(fuzzer_.AnyView(arena, spec.dtype, spec.sizes));
      if (IsValid(out) && !(backed && arena.Holds(out))) return kUnbacked;
      results.push_back(out);
      return out;
    };
    const absl::Status status = call.into(
        Stream(), inputs, std::vector(call.output_count, Output(provider)));

    SCOPED_TRACE(trace);
    if (!valid || !std::ranges::all_of(results, IsValid)) {
      ++refused_;
      EXPECT_TRUE(Fails(status, kInvalidArgument, {call.op + ": "}));
    } else if (status.ok()) {
      ++ran_;
      const Expectations expected = call.reference(inputs, results[0].dtype());
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_OK(reference::Check(expected[i], results[i]));
      }
    } else if (status.code() != kUnbacked.code()) {
      EXPECT_TRUE(IsRefusal(status)) << status;
      EXPECT_TRUE(absl::StartsWith(status.message(), call.op + ": ")) << status;
    }
  }

  // A fuzzer that never got this far would prove nothing.
  void TearDown() override {
    EXPECT_GT(ran_, kRounds / 50);
    EXPECT_GT(refused_, kRounds / 50);
  }

  static constexpr int kRounds = 3000;
  Fuzzer fuzzer_;

 private:
  Arena input_;
  std::array<Arena, 3> outputs_;
  int ran_ = 0;
  int refused_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, ArgumentsTest, testing::ValuesIn(Samples()),
                         testing::PrintToStringParamName());

TEST_P(ArgumentsTest, AnyViews) {
  const Call call = GetParam().call(Ones({2, 2}));
  // The inputs of a norm, a loss or a lookup would never fit each other by
  // chance.
  const auto is_index = [](const Array& x) { return x.dtype() == kInt64; };
  const bool must_fit =
      call.inputs.size() > 1 && (GetParam().copies_gaps_away ||
                                 std::ranges::any_of(call.inputs, is_index));
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    if (must_fit) {
      Try(GetParam().call(Ones({fuzzer_.Between(1, 5), fuzzer_.Between(1, 5)})),
          {});
    } else {
      Try(call, fuzzer_.AnySizes());
    }
  }
}

class AnyDimsTest : public ArgumentsTest {};

TEST_F(AnyDimsTest, OfEachFamily) {
  const Array x = Ones({1});
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const Dims sizes = fuzzer_.AnySizes();
    const int rank = static_cast<int>(sizes.size());
    const bool keepdim = fuzzer_.OneIn(2);
    Try(MeanOf(x, fuzzer_.SomeDims(rank), keepdim), sizes);
    Try(StackOf(std::vector(fuzzer_.Between(0, 3), x), fuzzer_.Dim(rank + 1)),
        sizes);
    Try(MaxAlong(x, fuzzer_.Dim(rank), keepdim), sizes);
    Try(CatOf(std::vector(fuzzer_.Between(0, 4), x), fuzzer_.Dim(rank)), sizes);
  }
}

TEST(AnyViewTest, IsFilledOrRefused) {
  Fuzzer fuzzer;
  Arena arena;
  for (int round = 0; round < 5000 && !HasFailure(); ++round) {
    const MutableView out = fuzzer.AnyView(arena, fuzzer.AnySizes());
    if (IsValid(out) && !arena.Holds(out)) continue;
    SCOPED_TRACE(Describe(out));
    const int value = round % 100;
    const absl::Status status = FillInto(Stream(), value, out);
    if (status.ok()) {
      ASSERT_TRUE(IsValid(out));
      EXPECT_OK(reference::Check(
          reference::Fill(value, out.dtype(), out.sizes()), out));
    } else {
      EXPECT_TRUE(
          Fails(status, kInvalidArgument,
                {IsValid(out) ? "fill: out overlaps itself" : "fill: out"}));
    }
  }
}

TEST(AnyViewTest, IsValidOrSaysWhyNot) {
  Fuzzer fuzzer;
  Arena arena;
  for (int round = 0; round < 20000; ++round) {
    const View view = fuzzer.AnyView(arena, fuzzer.AnySizes());
    const absl::Status status = view.Validate();
    ASSERT_EQ(status.code(),
              IsValid(view) ? absl::StatusCode::kOk : kInvalidArgument)
        << Describe(view) << ": " << status;
  }
}

// The fuzzer is slow to find these. UBSan sees any overflow on the way.
TEST(ExtremeViewTest, OverflowsNoArithmetic) {
  float element = 0;
  constexpr int64_t kFar = -Pow2(62) - 1;
  EXPECT_FALSE(View(&element, kFloat32, {2, 2, 2, 2}, {kFar, kFar, kFar, kFar})
                   .Validate()
                   .ok());

  const MutableView empty(&element, kFloat32, {0, 0}, {kFar, kFar});
  EXPECT_OK(TriuInto(Stream(), empty, 0, empty));

  const View vast(&element, kFloat32, {Pow2(62), 1}, {0, 0});
  EXPECT_FALSE(GroupNorm(Stream(), vast, 1).ok());
  const View longest(&element, kFloat32, {INT64_MAX}, {0});
  EXPECT_FALSE(Roll(Stream(), longest, {-1, -1}, {0, 0}).ok());
}

TEST(AnyViewTest, GivesOnlyViewsWithinItself) {
  Fuzzer fuzzer;
  Arena arena;
  for (int round = 0; round < 5000 && !HasFailure(); ++round) {
    const View view = fuzzer.AnyView(arena, fuzzer.AnySizes());
    SCOPED_TRACE(Describe(view));
    const int rank = view.rank();
    const std::array derived = {
        view.Slice(fuzzer.Dim(rank), fuzzer.Extreme(), fuzzer.Extreme(),
                   fuzzer.Extreme()),
        view.Transpose(fuzzer.Dim(rank), fuzzer.Dim(rank)),
        view.Flip(fuzzer.Dim(rank)),
        view.Permute(fuzzer.SomeDims(rank)),
        view.Expand(fuzzer.SizesLike(view.sizes())),
        view.Reshape(fuzzer.SizesLike(view.sizes())),
        view.Reshape({fuzzer.Extreme(), -1}),
    };
    for (const absl::StatusOr<View>& part : derived) {
      if (!part.ok()) {
        EXPECT_TRUE(IsRefusal(part.status())) << part.status();
        continue;
      }
      ASSERT_TRUE(IsValid(view) && IsValid(*part)) << Describe(*part);
      if (part->numel() == 0) continue;
      const int64_t start = LowestOf(*part) - LowestOf(view);
      EXPECT_GE(start, 0) << Describe(*part);
      EXPECT_LE(start + ReachOf(*part), ReachOf(view)) << Describe(*part);
    }
  }
}

}  // namespace
}  // namespace gemops::test
