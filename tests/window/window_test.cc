// Pooling, upsampling and padding, and their gradients.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/window/calls.h"

namespace gemops::test {
namespace {

using enum Interpolation;
using enum PadMode;

class WindowTest : public OpTest {
 protected:
  // Most arrays of a round have the same one of the two dense layouts.
  Layout AnyLayout(DimSpan sizes, bool is_output = false) {
    if (!random_.OneIn(4)) return Arrange(sizes, usual_);
    return is_output ? random_.OutputLayout(sizes) : random_.InputLayout(sizes);
  }

  // Sums of these do not overflow.
  Array Terms(DType dtype, DimSpan sizes, bool is_finite = false) {
    const Array x(dtype, AnyLayout(sizes));
    x.Fill([&](int64_t) {
      return is_finite || !random_.OneIn(60)
                 ? random_.Value(dtype, Mix::kOrdinary)
                 : random_.Pick(std::array{kNaN, kInf, -kInf, -0.0});
    });
    return x;
  }

  // Calls `round` with the sizes of an input and how many dims are filtered.
  void Sweep(int rounds, bool needs_batch,
             const std::function<void(const Dims&, int)>& round) {
    for (int seed = 0; seed < rounds && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      random_ = Generator(seed);
      usual_ = {.order = random_.OneIn(2) ? Arrangement::kLastFastest
                                          : Arrangement::kSecondFastest,
                .offset = random_.OneIn(4)};
      const int64_t channels = std::array{1, 3, 8, 40, 520}[seed % 5];
      const int dims = random_.OneIn(4) ? 1 : 2;
      const int64_t plane = std::max<int64_t>(1200 / channels, 9);
      Dims sizes = {channels};
      if (dims == 2) {
        sizes.push_back(random_.Between(1, std::min<int64_t>(plane / 3, 12)));
      }
      sizes.push_back(random_.Between(1, dims == 2 ? plane / sizes[1] : plane));
      if (needs_batch || !random_.OneIn(4)) {
        sizes.insert(sizes.begin(),
                     random_.OneIn(20) ? 0 : random_.Between(1, 2));
      }
      round(sizes, dims);
    }
  }

  Window AnyWindow(DimSpan pooled, bool dilates) {
    Window w = {.kernel_size = {},
                .ceil_mode = random_.OneIn(2),
                .count_include_pad = random_.OneIn(2)};
    for (const int64_t size : pooled) {
      int64_t kernel = 0, padding = 0, dilation = 0;
      do {
        kernel = random_.Between(1, random_.OneIn(6) ? 7 : 3);
        padding = random_.Between(0, kernel / 2);
        dilation = dilates && random_.OneIn(3) ? random_.Between(2, 3) : 1;
      } while (dilation * (kernel - 1) >= size + 2 * padding);
      w.kernel_size.push_back(kernel);
      w.stride.push_back(random_.Between(1, random_.OneIn(4) ? 5 : 2));
      w.padding.push_back(padding);
      if (dilates) w.dilation.push_back(dilation);
    }
    if (random_.OneIn(4)) w.stride.clear();
    return w;
  }

  void Check(const Call& call) {
    std::vector<Array> outputs;
    for (const auto& [dtype, sizes, at] : call.Expect()) {
      outputs.push_back(Blank(dtype, AnyLayout(sizes, /*is_output=*/true)));
    }
    ExpectMatch(call, outputs);
  }

  Array GradFor(const Call& call, bool is_finite = false) {
    return Terms(call.inputs[0].dtype(), call.Expect()[0].sizes, is_finite);
  }

  // The forward indices, but for a few that may be anywhere, or nowhere.
  Array IndicesFor(const Array& x, const Window& window) {
    const reference::Expected found =
        MaxPoolWithIndicesOf(x, window).Expect()[1];
    // Whether what a dilation skips is in its window is left open.
    Dims shifts = {Pow2(30), -Pow2(30)};
    if (CountOf(window.dilation) == 1) {
      shifts.insert(shifts.end(), {-2, -1, 1, 7});
    }
    const Array indices(kInt64, AnyLayout(found.sizes));
    indices.Fill([&](int64_t i) {
      const auto index =
          found.at(reference::IndexAt(i, found.sizes)).value.as<int64_t>();
      return index + (random_.OneIn(10) ? random_.Pick(shifts) : 0);
    });
    return indices;
  }

  Generator random_{1};
  Arrangement usual_;
};
GEMOPS_ON_ALL_BACKENDS(WindowTest);

// One image of one channel and one row.
Array Row(absl::Span<const Number> values, DType dtype = kFloat32) {
  return Values(dtype, {1, 1, std::ssize(values)}, values);
}

TEST_P(WindowTest, Literals) {
  const Array x = Row({1, 5, 3, 7, 2});
  ExpectResult(MaxPoolOf(x, {.kernel_size = {2}, .ceil_mode = true}),
               Row({5, 7, 2}));
  ExpectResult(AvgPoolOf(x, {{2}, {2}, {1}}), Row({0.5, 4, 4.5}));
  ExpectResult(AvgPoolOf(x, {{2}, {2}, {1}, {}, false, false}),
               Row({1, 4, 4.5}));
  ExpectResult(AdaptiveAvgPoolOf(x, {2}), Row({3, 4}), 1e-6);
  ExpectResult(UpsampleOf(x, {{2}, kNearest}), Row({1, 3}));
  ExpectResult(UpsampleOf(x, {{2}, kNearestExact}), Row({5, 7}));
  ExpectResult(UpsampleOf(Row({0, 4}), {{4}, kLinear}), Row({0, 1, 3, 4}));
  ExpectResult(UpsampleOf(Row({0, 4}), {{3}, kLinearAlignCorners}),
               Row({0, 2, 4}));
  ExpectResult(EdgePadOf(x, {2, -1}, kReflect), Row({3, 5, 1, 5, 3, 7}));
  ExpectResult(EdgePadOf(x, {-3, 2}, kReplicate), Row({7, 2, 2, 2}));
  ExpectResult(EdgePadOf(Row({0, 0, 0}), {1, 1}, kReflect, x), Row({5, 6, 7}));
}

TEST_P(WindowTest, TheLastNaNOrTheFirstGreatestWins) {
  const Array x = Row({kNaN, kNaN, -0.0, 0.0, 0.0, -0.0, -kInf, -kInf});
  ExpectResults(MaxPoolWithIndicesOf(x, {{1, 2}}),
                {Row({kNaN, -0.0, 0.0, -kInf}), Row({1, 2, 4, 6}, kInt64)});
  ExpectResult(MaxPoolOf(Row({3}), {{2}, {1}, {1}, {2}}), Row({-kInf}));
}

TEST_P(WindowTest, AnIndexPast32BitsIsOutsideItsWindow) {
  for (const int64_t index : {Pow2(32), INT64_MIN}) {
    ExpectResult(
        MaxPoolBackwardOf(Row({0}), {{1, 1}}, Row({1}), Row({index}, kInt64)),
        Row({0}));
  }
}

TEST_P(WindowTest, NewResultsAreChannelsLastIfTheirInputIs) {
  for (const Arrangement order : {kRowMajor, kChannelsLast, kTransposed}) {
    const Array x = Iota(kFloat32, Arrange({2, 3, 4, 6}, order));
    for (const Call& call :
         {MaxPoolOf(x, {{2, 2}}), MaxPoolWithIndicesOf(x, {{2, 2}}),
          AvgPoolOf(x, {{2, 2}}), AdaptiveAvgPoolOf(x, {3, 4}),
          UpsampleOf(x, {{5, 7}, kLinear}),
          EdgePadOf(x, {1, 2, 0, 1}, kReflect),
          UpsampleOf(Ones({2, 3, 2, 2}), {{4, 6}}, x)}) {
      const bool is_last = order.order == kChannelsLast.order;
      ExpectNewMatch(call, Arrange(call.Expect()[0].sizes,
                                   is_last ? kChannelsLast : kRowMajor)
                               .strides);
    }
  }
}

TEST_P(WindowTest, AnyMaxPool) {
  Sweep(50, false, [&](const Dims& sizes, int dims) {
    const Array x = random_.Data(random_.Pick(kFloats), AnyLayout(sizes),
                                 random_.OneIn(2) ? Mix::kWild : Mix::kSmall);
    const Window w = AnyWindow(DimSpan(sizes).last(dims), /*dilates=*/true);
    Check(MaxPoolOf(x, w));
    if (dims == 1) return;
    Check(MaxPoolWithIndicesOf(x, w));
    Check(MaxPoolBackwardOf(x, w, GradFor(MaxPoolOf(x, w)), IndicesFor(x, w)));
  });
}

TEST_P(WindowTest, AnyAverage) {
  Sweep(50, false, [&](const Dims& sizes, int dims) {
    const Array x = Terms(random_.Pick(kFloats), sizes);
    Window w = AnyWindow(DimSpan(sizes).last(dims), /*dilates=*/false);
    if (dims == 2 && random_.OneIn(4)) {
      w.divisor_override = random_.Pick(Dims{-3, 5});
    }
    Dims size;
    for (const int64_t in : DimSpan(sizes).last(dims)) {
      size.push_back(random_.Between(1, in + 2));
    }
    if (random_.OneIn(5)) size.assign(dims, 1);
    Check(AvgPoolOf(x, w));
    Check(AdaptiveAvgPoolOf(x, size));
    if (dims == 1) return;
    Check(AvgPoolOf(x, w, GradFor(AvgPoolOf(x, w))));
    Check(AdaptiveAvgPoolOf(x, size, GradFor(AdaptiveAvgPoolOf(x, size))));
  });
}

TEST_P(WindowTest, AnyUpsampling) {
  Sweep(70, true, [&](const Dims& sizes, int dims) {
    Upsampling how = {{}, static_cast<Interpolation>(random_.Between(0, 3))};
    const bool doubles = random_.OneIn(4);
    for (const int64_t in : DimSpan(sizes).last(dims)) {
      how.scales.push_back(
          doubles ? 2 : static_cast<double>(random_.Between(3, 26)) / 10);
      how.output_size.push_back(std::max<int64_t>(in * how.scales.back(), 1));
    }
    if (!random_.OneIn(3)) how.scales.clear();
    // Whether an infinity shows through a weight of 0 is left open.
    const bool blends = how.interpolation >= kLinear;
    const DType dtype =
        !blends && random_.OneIn(5) ? kUInt8 : random_.Pick(kFloats);
    const Array x = blends ? Terms(dtype, sizes, true)
                           : random_.Data(dtype, AnyLayout(sizes), Mix::kWild);
    Check(UpsampleOf(x, how));
    if (IsFloating(dtype)) {
      Check(UpsampleOf(x, how, GradFor(UpsampleOf(x, how), blends)));
    }
  });
}

TEST_P(WindowTest, AnyPadding) {
  Sweep(60, false, [&](const Dims& sizes, int dims) {
    const DType dtype =
        random_.OneIn(3) ? random_.Pick(kInts) : random_.Pick(kFloats);
    const Array x = random_.Data(dtype, AnyLayout(sizes), Mix::kWild);
    const PadMode mode = random_.OneIn(2) ? kReflect : kReplicate;
    Dims padding;
    for (int side = 0; side < 2 * dims; ++side) {
      const int64_t in = sizes.end()[-1 - side / 2];
      const int64_t most = mode == kReflect ? std::min<int64_t>(in - 1, 20) : 3;
      padding.push_back(
          random_.Between(random_.OneIn(4) ? -(in - 1) / 2 : 0, most));
    }
    const Call call = EdgePadOf(x, padding, mode);
    Check(call);
    if (IsFloating(dtype)) Check(EdgePadOf(x, padding, mode, GradFor(call)));
  });
}

TEST_P(WindowTest, GradientsRepeatBitForBit) {
  for (const Arrangement order : {kRowMajor, kChannelsLast}) {
    const auto data = [&](int64_t height, int64_t width) {
      return random_.Data(kFloat32, Arrange({2, 24, height, width}, order),
                          Mix::kOrdinary);
    };
    const Array x = data(30, 50);
    const Array grad = data(30, 50);
    const Window w = {{3, 3}, {1, 1}, {1, 1}};
    const StagedCall pool(stream(), MaxPoolWithIndicesOf(x, w),
                          {x.Clone(), Blank(kInt64, Arrange(x.sizes()))});
    ASSERT_OK(pool.Into(stream()));
    const Array small = data(13, 44);
    for (const Call& call :
         {MaxPoolBackwardOf(x, w, grad, pool.Download()[1]),
          AvgPoolOf(x, w, grad), AdaptiveAvgPoolOf(x, {13, 44}, small),
          UpsampleOf(small, {{30, 50}, kNearest}, grad),
          UpsampleOf(small, {{30, 50}, kLinear}, grad),
          EdgePadOf(small, {2, 4, 8, 9}, kReflect, grad)}) {
      const StagedCall staged(
          stream(), call,
          {Blank(kFloat32, Arrange(call.inputs[0].sizes(), order))});
      ASSERT_OK(staged.Into(stream()));
      const Array first = staged.Download()[0];
      EXPECT_OK(reference::CheckSample(call.Expect()[0], first.view(), 2000))
          << call.ToString();
      for (const int threads : {1, 7}) {
        SplittingExecutor executor(threads);
        const Stream other = NewStream({.executor = &executor});
        staged.ResetOutputs();
        ASSERT_OK(staged.Into(other));
        ASSERT_OK(other.Synchronize());
        EXPECT_OK(CheckSameBytes(first, staged.Download()[0]))
            << call.ToString();
      }
    }
  }
}

TEST_P(WindowTest, RefusesBadArguments) {
  const Array x = Ones({1, 2, 4, 4});
  const Array ints = Full(kInt32, x.sizes(), 1);
  for (const Call& call :
       {MaxPoolOf(x, {{0, 2}}), MaxPoolOf(x, {{5, 2}}),
        MaxPoolOf(x, {{2, 2}, {0, 1}}), MaxPoolOf(x, {{2, 2}, {}, {2, 0}}),
        MaxPoolOf(x, {{2, 2}, {}, {}, {0, 1}}),
        MaxPoolOf(x, {{2, 2}, {Pow2(29), 1}}), MaxPoolOf(x, {{2}}),
        MaxPoolOf(Ones({1, 0, 4, 4}), {{2, 2}}),
        MaxPoolBackwardOf(x, {{1, 1}}, x, x),
        AvgPoolOf(x, {.kernel_size = {2, 2}, .divisor_override = 0}),
        AvgPoolOf(x, {{2, 2}}, x), AdaptiveAvgPoolOf(x, {-1, 2}),
        UpsampleOf(x, {{0, 2}}), UpsampleOf(x, {{2}}),
        UpsampleOf(x, {{2, 2}}, x), EdgePadOf(x, {4, 0, 0, 0}, kReflect),
        EdgePadOf(x, {-2, -3, 0, 0}, kReplicate),
        EdgePadOf(x, {1, 0, 0, 0}, kReflect, x)}) {
    ExpectError(call, kInvalidArgument);
  }
  for (const Call& call :
       {AvgPoolOf(ints, {{2, 2}}), UpsampleOf(ints, {{2, 2}}),
        EdgePadOf(Full(kBool, {1, 2}, true), {1, 1}, kReflect)}) {
    ExpectError(call, kUnimplemented);
  }
}

TEST_P(WindowTest, RefusesBadOutputs) {
  const Array x = Ones({1, 2, 4, 4});
  const Array other = x.Clone();
  for (const Call& call :
       {MaxPoolOf(x, {{1, 1}}),
        MaxPoolBackwardOf(other, {{1, 1}}, x, Full(kInt64, x.sizes(), 0)),
        AvgPoolOf(x, {{1, 1}}), AvgPoolOf(other, {{1, 1}}, x),
        AdaptiveAvgPoolOf(x, {4, 4}), UpsampleOf(x, {{4, 4}}),
        UpsampleOf(other, {{4, 4}, kLinear}, x),
        EdgePadOf(x, {1, -1, 0, 0}, kReflect)}) {
    ExpectRefused(call, {x}, {"overlap"});
    ExpectRefused(call, {Blank(kFloat64, Arrange(x.sizes()))}, {"float64"});
    ExpectRefused(call, {Blank(kFloat32, Arrange({1, 2, 4, 5}))});
  }
}

}  // namespace
}  // namespace gemops::test
