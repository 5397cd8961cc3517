#include "gemops/fuse/fused.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "gemops/gemops.h"
#include "tests/fuse/fixture.h"
#include "tests/support/fakes.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Fuse;
using fuse::Fused;

class FusedTest : public FusedFixture {};
GEMOPS_ON_ALL_BACKENDS(FusedTest);

TEST_P(FusedTest, EachStepRoundsToItsOwnDType) {
  const Fused lost =
      Fuse([](const Expr& x) { return x - Cast(Cast(x, kFloat16), x); });
  const View& x = Up(Vector(kFloat32, {1 + 0x1p-12, 2049, 70000}));
  OnEachTier([&] {
    ExpectBits(Run(lost, {x}), Up(Vector(kFloat32, {0x1p-12, 1, -kInf})));
  });
}

TEST_P(FusedTest, AProductIsNeverContracted) {
  constexpr double kFactor = 1 + 0x1p-12;
  const Fused shares = Fuse(
      [](const Expr& x, const Expr& s) { return Exp(x * s - Amax(x * s)); });
  const View& x = Up(Vector(kFloat32, {1, kFactor * 0x1p40}));
  OnEachTier([&] {
    ExpectBits(Run(shares, {x, kFactor}), Up(Vector(kFloat32, {0, 1})));
  });
}

TEST_P(FusedTest, NumbersAreArguments) {
  const Fused bounded =
      Fuse([](const Expr& x, const Expr& t, const Expr& most) {
        return Clamp(x * t, {}, most);
      });
  const View& x = Up(Vector(kFloat32, {1, 64}));
  Run(bounded, {x, 9.0, 9.0});
  const fuse::KernelCounts before = fuse::WaitForKernels();
  for (const double t : {0.5, 1.5, 2.5, 6.0}) {
    ExpectBits(Run(bounded, {x, t, t + 1}), Up(Vector(kFloat32, {t, t + 1})));
  }
  const fuse::KernelCounts after = fuse::WaitForKernels();
  EXPECT_EQ(after.compiled + after.cached, before.compiled + before.cached);
}

TEST_P(FusedTest, InputsAreReadBeforeOverlappingOutputsAreWritten) {
  const Fused same = Fuse([](const Expr& x) { return x * 1 - 0; });
  OnEachTier([&] {
    const MutableView& h = Up(Iota(kFloat32, Arrange({7})));
    ASSERT_OK(same.Into(stream(), {*h.Slice(0, 0, 5)}, {*h.Slice(0, 2, 7)}));
    ExpectBits(h, Up(Vector(kFloat32, {0, 1, 0, 1, 2, 3, 4})));
  });
}

TEST_P(FusedTest, InPlaceNeedsNoScratchOnTheCpu) {
  const Fused step = Fuse([](const Expr& w, const Expr& m, const Expr& g) {
    const Expr moment = m * 0.5 + g;
    return Expr{w - moment * 2, moment};
  });
  TrackingAllocator allocator(stream().allocator());
  const Stream own = NewStream({.allocator = &allocator});
  const MutableView& w = Up(Full(kFloat32, {5000}, 10));
  const MutableView& m = Up(Full(kFloat32, {5000}, 4));
  ASSERT_OK(step.Into(own, {w, m, Up(Full(kFloat32, {5000}, 1))}, {w, m}));
  ASSERT_OK(own.Synchronize());
  ExpectBits(w, Up(Full(kFloat32, {5000}, 4)));
  ExpectBits(m, Up(Full(kFloat32, {5000}, 3)));
  if (on_cpu()) {
    EXPECT_EQ(allocator.total_bytes(), 0U);
  }
}

TEST_P(FusedTest, AReductionSeesLogicalOrder) {
  const Array x(kFloat32, Arrange({2, 3, 5, 4}, kChannelsLast));
  x.Fill([](int64_t) { return 0; });
  x.Set({1, 0, 3, 2}, -6);
  const Fused place =
      Fuse([](const Expr& a) { return Apply("argmax", {Abs(a)}); });
  ExpectBits(Run(place, {Up(x)}), Up(ZeroDim(kInt64, 74)));
}

TEST_P(FusedTest, RowOpsJoinTheirNeighbours) {
  const Fused norm = Fuse([](const Expr& x, const Expr& r, const Expr& w) {
    return LayerNorm(x + r, w, w, 1e-5);
  });
  const Fused entropy = Fuse([](const Expr& x) {
    const Expr logp = LogSoftmax(x * 0.5, -1);
    return Reshape(Sum(Softmax(x * 0.5, -1) * logp, -1, true), -1);
  });
  for (const int64_t length :
       {2, 3, 12, 96, 770, 1024, 4100, 8192, 8196, 50257, 300000}) {
    SCOPED_TRACE(length);
    const Dims sizes = {length < 5000 ? 37 : 2, length};
    const View& x = Noise(kFloat32, sizes);
    const View& r = Noise(kFloat32, sizes, 1e4);
    const View& w = Noise(kFloat32, {length});
    const Tensor sum = Wide(*Add(stream(), x, r));
    const Tensor weight = Wide(w);
    const Tensor normed = std::move(
        LayerNorm(stream(), sum, {length}, {weight, weight}, 1e-5)->values);
    const Tensor half = Wide(*Mul(stream(), x, 0.5));
    const Tensor expected = *Sum(stream(),
                                 *Mul(stream(), *Softmax(stream(), half, -1),
                                      *LogSoftmax(stream(), half, -1)),
                                 {-1});
    const Tensor first_norm = Run(norm, {x, r, w});
    const Tensor first_entropy = Run(entropy, {x});
    ExpectNear(first_norm, normed, 4e-6);
    ExpectNear(first_entropy, expected, 2e-6);
    OnEachTier([&] {
      ExpectBits(Run(norm, {x, r, w}), first_norm);
      ExpectBits(Run(entropy, {x}), first_entropy);
      // A row does not depend on its batch, where the order of sums is ours.
      if (!HasFusedKernels()) return;
      ExpectBits(Run(norm, {*x.Slice(0, 1, 2), *r.Slice(0, 1, 2), w}),
                 *first_norm.Slice(0, 1, 2));
    });
    if (length > 1 << 18) continue;
    ExpectPasses(norm, {x, r, w}, 1);
    ExpectPasses(entropy, {x}, 1);
  }
}

TEST_P(FusedTest, LookupsJoinTheNormThatFollows) {
  const Fused front = Fuse([](const Expr& words, const Expr& ids,
                              const Expr& places, const Expr& w) {
    return LayerNorm(Embedding(words, ids) + IndexSelect(places, 0, ids), w, w,
                     1e-5);
  });
  const Fused norm = Fuse(
      [](const Expr& x, const Expr& w) { return LayerNorm(x, w, w, 1e-5); });
  for (const int64_t width : {3, 768, 771}) {
    for (const DType dtype : {kFloat32, kBFloat16}) {
      const View& words = Noise(dtype, {50, width});
      const View& places = Noise(dtype, {60, width});
      const View& w = Noise(dtype, {width});
      const View& ids =
          Up(Tiled(width == 3 ? kInt32 : kInt64, {41}, {49, 0, 7}));
      const Tensor sum = *Add(stream(), *Embedding(stream(), words, ids),
                              *Embedding(stream(), places, ids));
      OnEachTier([&] {
        ExpectBits(Run(front, {words, ids, places, w}), Run(norm, {sum, w}));
      });
      ExpectPasses(front, {words, ids, places, w}, 1);
    }
  }
}

// A GPU's threads past the last row have no total, and so no good index.
TEST_P(FusedTest, AnIndexFromARowsTotalIsNotTakenForABadOne) {
  const Fused look_up = Fuse([](const Expr& table, const Expr& x) {
    return Gather(table, 1, Cast(x / Sum(x, 1, true) * 128, kInt64));
  });
  const View& table = Up(Tiled(kFloat32, {3, 3}, {5, 6, 7}));
  const View& x = Up(Ones({3, 64}));
  OnEachTier([&] {
    ExpectBits(Run(look_up, {table, x}), Up(Full(kFloat32, {3, 64}, 7)));
    EXPECT_OK(stream().Synchronize());
  });
  ExpectPasses(look_up, {table, x}, 1);
}

TEST_P(FusedTest, NormsStayFinite) {
  const Fused norms = Fuse([](const Expr& x) {
    return fuse::Cat({LayerNorm(x, {}, {}, 1e-5), RmsNorm(x, {}, 1e-5)}, 1);
  });
  const View& x =
      Up(Values(kFloat32, {3, 2}, {0x1p127, -0x1p127, 0x1p127, 0x1p127, 0, 0}));
  OnEachTier([&] {
    ExpectNear(
        Run(norms, {x}),
        Up(Values(kFloat32, {3, 4}, {1, -1, 1, -1, 0, 0, 1, 1, 0, 0, 0, 0})),
        2e-7);
  });
}

TEST_P(FusedTest, ColumnsAndLongRowsFoldInPieces) {
  for (const auto& [sizes, dims] :
       std::vector<std::pair<Dims, Dims>>{{{3, 1000}, {0}},
                                          {{5000, 96}, {0}},
                                          {{3001, 144}, {0}},
                                          {{900, 577}, {0}},
                                          {{40001, 3}, {0}},
                                          {{7, 300, 20}, {1}},
                                          {{700, 1000}, {}},
                                          {{9, 5, 1001}, {0, 2}}}) {
    const Expr over = Apply("list", {dims.begin(), dims.end()});
    const Fused dot =
        Fuse([&](const Expr& a, const Expr& b) { return Mean(a * b, over); });
    const View& a = Noise(kFloat32, sizes, 5);
    const View& b = Noise(kBFloat16, {sizes.back()});
    const Tensor first = Run(dot, {a, b});
    ExpectNear(first, *Mean(stream(), Wide(*Mul(stream(), a, b)), dims), 2e-6);
    OnEachTier([&] { ExpectBits(Run(dot, {a, b}), first); });
  }
}

TEST_P(FusedTest, MapsWithValuesForEachRowOrColumn) {
  const Fused fused = Fuse([](const Expr& x, const Expr& a, const Expr& b,
                              const Expr& c) { return (x - a) * b + c; });
  for (const auto& [rows, columns] : {std::pair{1, 8},
                                      {3, 1000},
                                      {999, 24},
                                      {301, 144},
                                      {70, 576},
                                      {5, 9001},
                                      {6, 17000}}) {
    for (const Dims& sizes : {Dims{columns}, Dims{rows, 1}}) {
      const View& x = Noise(kBFloat16, {rows, columns});
      const View& a = Noise(kBFloat16, sizes);
      const View& b = Noise(kBFloat16, sizes);
      const View& c = Noise(kBFloat16, sizes);
      const Tensor right =
          *Add(stream(), *Mul(stream(), *Sub(stream(), x, a), b), c);
      OnEachTier([&] {
        Tensor own = *Copy(stream(), x);
        ASSERT_OK(fused.Into(stream(), {own, a, b, c}, {own}));
        ExpectBits(own, right);
      });
    }
  }
}

TEST_P(FusedTest, TransposedInputsOfAnySides) {
  const Fused mixed = Fuse([](const Expr& a, const Expr& b) {
    return a * 3 + Transpose(b, -1, -2);
  });
  for (const auto& [rows, columns] :
       {std::pair{128, 96}, {3, 200}, {200, 3}, {77, 264}, {67, 67}}) {
    const View& a = Noise(kFloat16, {2, rows, columns});
    const View& b = Noise(kFloat32, {2, columns, rows});
    const Tensor expected =
        *Add(stream(), *Mul(stream(), a, 3), *b.Transpose(-1, -2));
    OnEachTier([&] { ExpectBits(Run(mixed, {a, b}), expected); });
  }
}

TEST_P(FusedTest, ANumberDividesExactly) {
  const Fused quotient =
      Fuse([](const Expr& a, const Expr& b) { return -a / b; });
  Generator random(2);
  for (const Mix mix : {Mix::kOrdinary, Mix::kWild}) {
    const View& a = Up(random.Data(kFloat32, Arrange({100000}), mix));
    for (const double b : {0.7, 3.0, -1e-9, 2 - 0x1p-23, 1e30, 0.0}) {
      const Tensor expected = *Div(stream(), *Neg(stream(), a), b);
      OnEachTier([&] { ExpectBits(Run(quotient, {a, b}), expected); });
    }
  }
}

TEST_P(FusedTest, ExtremesOfScaledValuesAreExact) {
  const Fused ends = Fuse([](const Expr& a, const Expr& s) {
    return fuse::Cat({Amax(a / s, -1), Amin(a * s, -1)}, 0);
  });
  for (const DType dtype : {kFloat32, kFloat16}) {
    const View& a = Noise(dtype, {9, 50});
    for (const double s : {0.7, -0.7, 3e4, kInf, kNaN}) {
      const Tensor greatest = *Amax(stream(), *Div(stream(), a, s), {-1});
      const Tensor least = *Amin(stream(), *Mul(stream(), a, s), {-1});
      // Adding 0 settles the sign of a zero.
      const Tensor expected =
          *Add(stream(), *Cat(stream(), {greatest, least}, 0), 0);
      OnEachTier(
          [&] { ExpectBits(*Add(stream(), Run(ends, {a, s}), 0), expected); });
    }
  }
}

TEST_P(FusedTest, ALongChainIsSplit) {
  const Fused count = Fuse([](Expr x) {
    for (int i = 0; i < 20000; ++i) x = x + 1;
    return x;
  });
  const View& x = Up(Vector(kInt32, {0, 5}));
  OnEachTier(
      [&] { ExpectBits(Run(count, {x}), Up(Vector(kInt32, {20000, 20005}))); });
}

TEST_P(FusedTest, ManyInputsAreSplit) {
  const Fused total(100, [](absl::Span<const Expr> inputs) {
    Expr sum = inputs[0];
    for (const Expr& each : inputs.subspan(1)) sum = sum + each;
    return sum;
  });
  const std::vector<Operand> ones(100, Up(Ones({9})));
  OnEachTier(
      [&] { ExpectBits(Run(total, ones), Up(Full(kFloat32, {9}, 100))); });
}

TEST_P(FusedTest, ErrorsNameTheStep) {
  const View& x = Up(Ones({2, 3}));
  const auto run = [&](auto body) {
    return Fuse(body)(stream(), {x, Up(Ones({4}))});
  };
  EXPECT_TRUE(
      Fails(run([](const Expr& a, const Expr& b) { return Exp(a) * b; }),
            kInvalidArgument, {"step 2: mul", "[2, 3]", "[4]"}));
  EXPECT_TRUE(Fails(
      run([](const Expr& a, const Expr&) { return Apply("bitwise_not", {a}); }),
      kUnimplemented, {"step 1: bitwise_not", "float32"}));
  EXPECT_TRUE(Fails(
      run([](const Expr& a, const Expr&) { return Apply("matmul", {a, a}); }),
      kInvalidArgument, {"step 1: matmul", "no op"}));
  EXPECT_TRUE(
      Fails(run([](const Expr& a, const Expr&) { return Apply("add", {a}); }),
            kInvalidArgument, {"step 1: add", "b is missing"}));
  EXPECT_TRUE(Fails(run([](const Expr& a, const Expr&) { return Sum(a, 2); }),
                    kOutOfRange, {"step 1: sum"}));
  EXPECT_TRUE(
      Fails(run([](const Expr& a, const Expr&) { return Reshape(a, "wide"); }),
            kInvalidArgument, {"step 1: reshape", "list of ints"}));
  EXPECT_TRUE(Fails(run([](const Expr&, const Expr&) { return Expr(3); }),
                    kInvalidArgument, {"not a tensor"}));
  EXPECT_TRUE(Fails(run([](const Expr& a) { return a; }), kInvalidArgument,
                    {"1 inputs", "2"}));
}

TEST_P(FusedTest, AZeroDivisorIsReported) {
  const Fused left = Fuse([](const Expr& a, const Expr& b) {
    return Apply("remainder", {a, b - 1}) + 1;
  });
  OnEachTier([&] {
    const auto results = left(
        stream(), {Up(Vector(kInt32, {5, 5})), Up(Vector(kInt32, {3, 1}))});
    EXPECT_TRUE(Fails(results.ok() ? stream().Synchronize() : results.status(),
                      kInvalidArgument, {"ZeroDivisionError"}));
  });
}

TEST_P(FusedTest, ThreadsShareAFunction) {
  const Fused twice = Fuse([](const Expr& x) { return Relu(x) * 2; });
  const View& x = Up(Ones({300}));
  const View& twos = Up(Full(kFloat32, {300}, 2));
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t size = 0; size < 300; ++size) {
        ExpectBits(Run(twice, {*x.Slice(0, 0, size)}), *twos.Slice(0, 0, size));
      }
    });
  }
}

TEST_P(FusedTest, AddRmsNormUpdatesItsResidualInPlace) {
  const View& x = Noise(kBFloat16, {5, 2048});
  const View& weight = Noise(kBFloat16, {2048});
  const Tensor wide_weight = Wide(weight);
  OnEachTier([&] {
    const MutableView& residual = Noise(kBFloat16, {5, 2048});
    const Tensor sum = *Add(stream(), x, residual);
    const fuse::NormedSum both =
        *fuse::AddRmsNorm(stream(), x, residual, weight, 1e-6);
    ExpectBits(both.sum, sum);
    ExpectNear(
        both.normed,
        RmsNorm(stream(), Wide(sum), {2048}, {View(wide_weight)}, 1e-6)->values,
        0x1p-8);
    const Tensor normed = *Tensor::Empty(stream(), kBFloat16, {5, 2048});
    ASSERT_OK(fuse::AddRmsNormInto(stream(), x, residual, weight, 1e-6, normed,
                                   residual));
    ExpectBits(residual, sum);
    ExpectBits(normed, both.normed);
  });
}

TEST_P(FusedTest, SiluMulTakesTwoHalvesOfOneTensor) {
  const View& both = Noise(kFloat16, {3, 64});
  const View gate = *both.Slice(1, 0, 32);
  const View up = *both.Slice(1, 32, 64);
  OnEachTier([&] {
    ExpectBits(*fuse::SiluMul(stream(), gate, up),
               *Mul(stream(), *Silu(stream(), gate), up));
  });
}

TEST_P(FusedTest, RotaryTurnsPairs) {
  const View& x = Up(Values(kBFloat16, {2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}));
  const View& cos = Up(Vector(kFloat32, {0, 0.5}));
  const View& sin = Up(Vector(kFloat32, {1, 2}));
  OnEachTier([&] {
    ExpectBits(*fuse::Rotary(stream(), x, cos, sin),
               Up(Values(kBFloat16, {2, 4}, {-3, -7, 1, 6, -7, -13, 5, 16})));
    ExpectBits(
        *fuse::Rotary(stream(), x, cos, sin, fuse::Pairing::kNeighbours),
        Up(Values(kBFloat16, {2, 4}, {-2, 1, -6.5, 8, -6, 5, -12.5, 18})));
  });
  EXPECT_TRUE(Fails(fuse::Rotary(stream(), *x.Slice(1, 0, 3), cos, sin),
                    kInvalidArgument, {"rotary", "chunk"}));
}

TEST_P(FusedTest, ARotationIsOnePass) {
  const Fused turn =
      Fuse([](const Expr& packed, const Expr& cos, const Expr& sin) {
        const Expr x = Transpose(Reshape(packed, {9, 4, 64}), 0, 1);
        const Expr halves = Chunk(x, 2, -1);
        return x * cos + fuse::Cat({-halves[1], halves[0]}, -1) * sin;
      });
  const View& angles = Noise(kBFloat16, {9, 64});
  ExpectPasses(turn, {Noise(kBFloat16, {9, 256}), angles, angles}, 1);
}

TEST_P(FusedTest, PadsAndRollsAreLoads) {
  const Fused stencil = Fuse([](const Expr& x) {
    const Expr padded = Apply("constant_pad_nd", {x, {1, 1, 1, 1}, 10});
    const Expr above = Slice(Slice(padded, 0, 0, -2), 1, 1, -1);
    const Expr right = Slice(Slice(padded, 0, 1, -1), 1, 2, {});
    return Sum(above + right * Apply("roll", {x, {1, -1}, {0, 1}}), -1, true) +
           x;
  });
  const View& x = Up(Values(kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6}));
  OnEachTier([&] {
    ExpectBits(Run(stencil, {x}),
               Up(Values(kFloat32, {2, 3}, {99, 100, 101, 48, 49, 50})));
  });
  ExpectPasses(stencil, {x}, 1);
  ExpectPasses(stencil, {Noise(kBFloat16, {300, 2048})}, 1);
}

TEST_P(FusedTest, ScaleToFloat8Saturates) {
  if (!on_cpu() && VendorName() != "cuda") GTEST_SKIP();
  const View& x = Up(Vector(kBFloat16, {1, -0.53125, 1e6, -kInf, kNaN}));
  OnEachTier([&] {
    ExpectBits(
        *Copy(stream(), *fuse::ScaleToFloat8(stream(), x, 2, kFloat8E4M3FN),
              kFloat32),
        Up(Vector(kFloat32, {2, -1, 448, -448, kNaN})));
    ExpectBits(*Copy(stream(),
                     *fuse::ScaleToFloat8(stream(), x, Up(ZeroDim(kFloat32, 2)),
                                          kFloat8E5M2),
                     kFloat32),
               Up(Vector(kFloat32, {2, -1, 57344, -57344, kNaN})));
  });
  EXPECT_TRUE(Fails(fuse::ScaleToFloat8(stream(), x, 2, kFloat16),
                    kInvalidArgument, {"8-bit"}));
}

}  // namespace
}  // namespace gemops::test
