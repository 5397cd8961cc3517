#include "gemops/product/attention.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tests/product/calls.h"
#include "tests/reference/product.h"

namespace gemops::test {
namespace {

struct Shape {
  int64_t batch = 1;
  int64_t cache_heads = 1;
  int64_t group = 1;  // The heads that share each of those.
  int64_t queries = 1;
  int64_t length = 1;
  int64_t width = 64;
  int64_t value_width = width;
};

// The inputs of a call of attention.
enum { kQuery, kKeys, kValues };

// Sets each element of a 4-dim array to `value` of its index.
void FillByIndex(const Array& array, absl::FunctionRef<Number(DimSpan)> value) {
  array.Fill(
      [&](int64_t i) { return value(reference::IndexAt(i, array.sizes())); });
}

Array ArrayOf(const reference::Expected& expected) {
  const Array array(expected.dtype, Arrange(expected.sizes));
  FillByIndex(array, [&](DimSpan index) { return expected.at(index).value; });
  return array;
}

// Makes the keys and the values at some positions NaN, in every head.
void Spoil(const Call& call, int64_t first, int64_t count) {
  for (const int cache : {kKeys, kValues}) {
    Narrowed(call.inputs[cache], 2, first, count).Fill([](int64_t) {
      return kNaN;
    });
  }
}

class AttentionTest : public ProductTest {
 protected:
  // With noise whose scores spread over a few units.
  Call Attend(DType dtype, Shape s, const std::optional<Array>& mask = {},
              bool is_causal = false, std::optional<double> scale = {}) {
    return AttentionOf(
        Noise(dtype, {s.batch, s.cache_heads * s.group, s.queries, s.width},
              kRowMajor, 4),
        Noise(dtype, {s.batch, s.cache_heads, s.length, s.width}),
        Noise(dtype, {s.batch, s.cache_heads, s.length, s.value_width}), mask,
        is_causal, scale);
  }

  // A mask of floats adds noise to the live positions.
  Array Mask(DType dtype, DimSpan sizes,
             absl::FunctionRef<bool(DimSpan)> is_live) {
    const Array mask(dtype, Arrange(sizes));
    FillByIndex(mask, [&](DimSpan index) -> Number {
      if (dtype == kBool) return is_live(index);
      return is_live(index) ? static_cast<double>(random_.Between(-8, 8)) / 4
                            : -kInf;
    });
    return mask;
  }

  DType AnyMaskDType(DType dtype) {
    return random_.Pick(std::array{kBool, kFloat32, dtype});
  }

  // Checks every element of a small call, and a sample of a large one's.
  void ExpectRight(const Call& call) const {
    const DimSpan query = call.inputs[kQuery].sizes();
    if (CountOf(query) * call.inputs[kKeys].sizes()[2] < 400'000) {
      return ExpectMatch(call);
    }
    ExpectSampleMatch(call, 12);
  }
};
GEMOPS_ON_ALL_BACKENDS(AttentionTest);

TEST_P(AttentionTest, Example) {
  for (const DType dtype : kModelFloats) {
    // The first head scores both keys alike, and the second only the last.
    ExpectResult(AttentionOf(Values(dtype, {1, 2, 1, 2}, {1, 0, 0, 1000}),
                             Values(dtype, {1, 1, 2, 2}, {1, 0, 1, 1}),
                             Values(dtype, {1, 1, 2, 1}, {2, 6})),
                 Values(dtype, {1, 2, 1, 1}, {4, 6}));
  }
}

TEST_P(AttentionTest, LengthsAndWidths) {
  for (const DType dtype : kModelFloats) {
    for (const int64_t length : {1, 31, 255, 257, 700, 2500}) {
      for (const int64_t width : {5, 8, 64, 80, 128, 256}) {
        ExpectRight(Attend(dtype, {.cache_heads = length < 700 ? 2 : 1,
                                   .group = random_.Between(1, 2),
                                   .length = length,
                                   .width = width}));
      }
    }
  }
}

TEST_P(AttentionTest, GroupsAndQueries) {
  for (const DType dtype : kModelFloats) {
    for (const int64_t group : {1, 3, 4, 12}) {
      for (const int64_t queries : {1, 3, 16}) {
        ExpectMatch(Attend(dtype, {2, 2, group, queries, 19, 16}));
        ExpectRight(Attend(dtype, {1, 2, group, queries, 300, 64}));
      }
    }
  }
}

TEST_P(AttentionTest, ValuesOfAnotherWidthAndAGivenScale) {
  for (const DType dtype : kModelFloats) {
    ExpectNewMatch(Attend(dtype, {1, 2, 2, 2, 70, 192, 128}, {}, false, 0.05),
                   Dims{1024, 256, 128, 1});
    ExpectMatch(Attend(dtype, {1, 1, 3, 1, 300, 8, 256}, {}, false, -1));
    ExpectMatch(Attend(dtype, {1, 1, 3, 1, 300, 64, 1}, {}, false, 0));
  }
}

TEST_P(AttentionTest, LargeScoresDoNotOverflow) {
  for (const DType dtype : kModelFloats) {
    ExpectMatch(Attend(dtype, {1, 1, 4, 1, 700, 64}, {}, false, 30));
  }
}

TEST_P(AttentionTest, AnyLayouts) {
  for (int i = 0; i < 60; ++i) {
    const DType dtype = random_.Pick(kModelFloats);
    const Shape shape = {2, 2, 2, 2, i % 4 == 0 ? 260 : 37, i % 2 ? 6 : 16};
    Call call = Attend(dtype, shape,
                       Mask(AnyMaskDType(dtype), {2, 4, 2, shape.length},
                            [&](DimSpan) { return !random_.OneIn(4); }));
    for (Array& input : call.inputs) {
      input = Rearranged(input, random_.Pick(kAllArrangements));
    }
    ExpectMatch(call, random_.Pick(kAllArrangements));
  }
}

TEST_P(AttentionTest, MasksBroadcast) {
  const Dims all_sizes[] = {
      {},           {300},         {3, 300}, {2, 1, 1, 300}, {1, 4, 1, 300},
      {2, 4, 3, 1}, {2, 4, 3, 300}};
  for (const DType dtype : kModelFloats) {
    for (const Dims& sizes : all_sizes) {
      for (const DType mask : {kBool, kFloat32, dtype}) {
        ExpectMatch(Attend(
            dtype, {2, 2, 2, 3, 300, 8},
            Mask(mask, sizes, [&](DimSpan) { return !random_.OneIn(3); })));
      }
    }
  }
}

TEST_P(AttentionTest, AnyByteIsATrueBool) {
  ExpectMatch(Attend(kFloat32, {1, 1, 2, 1, 300, 8}, UntidyBools({300})));
}

TEST_P(AttentionTest, Causal) {
  for (const DType dtype : kModelFloats) {
    for (const int64_t length : {3, 16, 300}) {
      const Shape shape = {1, 2, 3, 16, length, 16};
      const Call call = Attend(dtype, shape, {}, /*is_causal=*/true);
      Spoil(call, length - 1, 1);
      ExpectMatch(call);
      ExpectMatch(Attend(dtype, shape,
                         Mask(AnyMaskDType(dtype), {length},
                              [](DimSpan index) { return index[0] % 3 > 0; }),
                         /*is_causal=*/true));
    }
  }
}

TEST_P(AttentionTest, WhatIsHiddenNeverMatters) {
  for (const DType dtype : kModelFloats) {
    for (const int64_t width : {5, 64}) {
      // Padding on the left, a hole of more than a piece, and an empty end.
      const Call call =
          Attend(dtype, {1, 2, 3, 1, 1200, width},
                 Mask(AnyMaskDType(dtype), {1200}, [](DimSpan index) {
                   const int64_t i = index[0];
                   return (i >= 7 && i < 250) || (i >= 530 && i < 801);
                 }));
      Spoil(call, 0, 7);
      Spoil(call, 250, 280);
      Spoil(call, 801, 399);
      ExpectMatch(call);
    }
  }
}

TEST_P(AttentionTest, ANaNReachesOnlyTheRowsThatSeeIt) {
  for (const DType dtype : kModelFloats) {
    for (const Dims& sizes : {Dims{1, 6, 1, 300}, Dims{1, 1, 3, 300}}) {
      // Rows 1 and 4 of the mask see positions 40 and 290.
      const Array mask = Mask(AnyMaskDType(dtype), sizes, [](DimSpan index) {
        return index[3] % 250 != 40 || (index[1] + index[2]) % 3 == 1;
      });
      for (const int cache : {kKeys, kValues}) {
        for (const int64_t position : {40, 290}) {
          const Call call = Attend(dtype, {1, 2, 3, 3, 300, 16}, mask);
          call.inputs[cache].Set({0, 0, position, 3}, kNaN);
          call.inputs[kValues].Set({0, 1, position, 9}, kInf);
          ExpectMatch(call);
        }
      }
    }
  }
}

TEST_P(AttentionTest, ARowThatSeesNothingGivesZeros) {
  for (const DType dtype : kModelFloats) {
    for (const DType mask : {kBool, dtype}) {
      const Call call =
          Attend(dtype, {2, 1, 2, 2, 600, 16},
                 Mask(mask, {600}, [](DimSpan) { return false; }));
      Spoil(call, 0, 600);
      ExpectResult(call, Full(dtype, {2, 2, 2, 16}, 0));
      ExpectMatch(Attend(dtype, {2, 1, 2, 2, 600, 16},
                         Mask(mask, {2, 2, 2, 600}, [](DimSpan index) {
                           return index[0] + index[1] + index[2] == 2;
                         })));
    }
  }
}

TEST_P(AttentionTest, EmptySizes) {
  ExpectNewMatch(Attend(kFloat32, {.batch = 0}));
  ExpectNewMatch(Attend(kFloat32, {.queries = 0}));
  ExpectResult(Attend(kFloat16, {.length = 0}),
               Full(kFloat16, {1, 1, 1, 64}, 0));
}

TEST_P(AttentionTest, BitsDoNotDependOnTrailingHiddenPositions) {
  for (const DType dtype : kModelFloats) {
    const Call whole = Attend(dtype, {1, 2, 4, 1, 2500, 64});
    for (const int64_t live : {1, 100, 255, 257, 700}) {
      const auto result = [&](int64_t length) {
        return ResultOf(AttentionOf(
            whole.inputs[kQuery], Narrowed(whole.inputs[kKeys], 2, 0, length),
            Narrowed(whole.inputs[kValues], 2, 0, length),
            Mask(kBool, {length},
                 [&](DimSpan index) { return index[0] < live; })));
      };
      const Array tight = result(live);
      ExpectSameBits(tight, result(live + 1));
      ExpectSameBits(tight, result(2500));
    }
  }
}

// A GPU cuts such a call up, along the batch and along both kinds of heads.
TEST_P(AttentionTest, ManyQueriesOverALongCache) {
  constexpr int64_t kLong = 60000;
  constexpr int64_t kLive = 100;
  const Array query = Noise(kBFloat16, {2, 15, 16, 8});
  // The rows overlap, so that they take little memory.
  const Array elements = Noise(kBFloat16, {8 * kLong + 1024});
  const Array bools = Mask(kBool, {kLong + 64}, [](DimSpan index) {
    return index[0] < kLive && index[0] % 3 != 0;
  });
  const auto over = [&](int64_t length) {
    return ResultOf(
        AttentionOf(query, elements.Alias({{2, 3, length, 8}, {40, 16, 8, 1}}),
                    elements.Alias({{2, 3, length, 256}, {48, 24, 8, 1}}),
                    bools.Alias({{2, 15, 1, length}, {7, 1, 0, 1}})));
  };
  ExpectSameBits(over(kLive), over(kLong));
}

TEST_P(AttentionTest, BitsDoNotDependOnTheBatch) {
  for (const DType dtype : kModelFloats) {
    const Call call = Attend(dtype, {8, 2, 3, 1, 700, 64},
                             Mask(kBool, {8, 1, 1, 700}, [](DimSpan index) {
                               return index[3] >= 90 * index[0];
                             }));
    const Array all = ResultOf(call);
    for (const int64_t batch : {0, 3, 7}) {
      Call alone = call;
      for (Array& input : alone.inputs) input = Narrowed(input, 0, batch, 1);
      ExpectSameBits(Narrowed(all, 0, batch, 1), ResultOf(alone));
    }
  }
}

TEST_P(AttentionTest, BitsDoNotDependOnThreads) {
  for (const DType dtype : kModelFloats) {
    ExpectReproducible(Attend(dtype, {2, 2, 4, 3, 1100, 64}));
  }
}

TEST_P(AttentionTest, Errors) {
  const Array query = Ones({1, 4, 1, 8});
  const Array cache = Ones({1, 2, 5, 8});
  ExpectError(AttentionOf(Ones({4, 1, 8}), cache, cache), kInvalidArgument,
              {"query"});
  ExpectError(AttentionOf(Ones({1, 3, 1, 8}), cache, cache), kInvalidArgument,
              {"keys", "divisor of 3"});
  ExpectError(AttentionOf(query, Ones({1, 2, 5, 7}), cache), kInvalidArgument,
              {"keys"});
  ExpectError(AttentionOf(query, cache, Ones({1, 2, 6, 8})), kInvalidArgument,
              {"values"});
  ExpectError(AttentionOf(query, cache, Full(kFloat16, {1, 2, 5, 8}, 1)),
              kInvalidArgument, {"values", "float16"});
  ExpectError(AttentionOf(query, cache, cache, Ones({4})), kInvalidArgument,
              {"mask"});
  ExpectError(AttentionOf(query, cache, cache, Full(kInt32, {5}, 1)),
              kInvalidArgument, {"mask", "int32"});
  ExpectError(AttentionOf(Ones({1, 4, 17, 8}), cache, cache), kUnimplemented,
              {"17 queries"});
  ExpectError(AttentionOf(query, cache, Ones({1, 2, 5, 257})), kUnimplemented,
              {"257"});
  ExpectRefused(AttentionOf(query, cache, cache), {query}, {"overlap"});
}

// One call of AppendAndAttend, whose arrays a test may replace.
struct Step {
  StagedCall Stage(const Stream& stream) const {
    Call call;
    call.inputs = {query, new_keys, new_values, positions, mask};
    if (cos) call.inputs.push_back(*cos);
    if (sin) call.inputs.push_back(*sin);
    Dims sizes(query.sizes().begin(), query.sizes().end());
    sizes[3] = values.sizes()[3];
    return {stream, call, {Blank(query.dtype(), Arrange(sizes)), keys, values}};
  }

  static absl::Status Run(const StagedCall& staged, const Stream& stream) {
    const Views in = staged.inputs();
    const std::vector<MutableView>& out = staged.outputs();
    return AppendAndAttendInto(stream, in[0], out[1], out[2], in[1], in[2],
                               in[3], IfGiven(in, 5), IfGiven(in, 6), in[4],
                               std::nullopt, out[0]);
  }

  Array Rotated(const Array& x) const {
    return cos ? ArrayOf(reference::Rotated(x.view(), cos->view(), sin->view()))
               : x;
  }

  // A copy of a cache, with the rows written in order.
  Array Appended(const Array& cache, const Array& rows) const {
    const Array copy = cache.Clone();
    for (int64_t i = 0; i < CountOf(rows.sizes()); ++i) {
      Dims index = reference::IndexAt(i, rows.sizes());
      const Number value = rows.Get(index);
      const Dims at = {index[0], index[2]};
      index[2] = positions.Get(DimSpan(at).last(positions.sizes().size()))
                     .as<int64_t>();
      copy.Set(index, value);
    }
    return copy;
  }

  Array query;
  Array keys;
  Array values;
  Array new_keys;
  Array new_values;
  Array positions;
  Array mask;
  std::optional<Array> cos = std::nullopt;
  std::optional<Array> sin = std::nullopt;
};

class AppendTest : public AttentionTest {
 protected:
  // Appends from position `first` on, in a cache that holds NaN from there.
  // Each query sees the positions up to its own.
  Step StepAt(DType dtype, Shape s, int64_t first, bool rotates) {
    const Call call = Attend(dtype, s);
    Spoil(call, first, s.length - first);
    Step step = {
        call.inputs[kQuery],
        call.inputs[kKeys],
        call.inputs[kValues],
        Noise(dtype, {s.batch, s.cache_heads, s.queries, s.width}),
        Noise(dtype, {s.batch, s.cache_heads, s.queries, s.value_width}),
        Array(kInt64, Arrange({s.queries})),
        Mask(kBool, {s.queries, s.length},
             [&](DimSpan index) { return index[1] <= first + index[0]; })};
    step.positions.Fill([&](int64_t i) { return first + i; });
    if (rotates) {
      step.cos = Noise(dtype, {s.batch, 1, s.queries, s.width});
      step.sin = Noise(dtype, {s.queries, s.width});
    }
    return step;
  }

  // The caches get exactly the new rows, and the result is attention over them.
  void ExpectStep(const Step& step) const {
    if (HasFailure()) return;
    const StagedCall staged = step.Stage(stream());
    SCOPED_TRACE(staged.call().ToString());
    ASSERT_OK(Step::Run(staged, stream()));
    const std::vector<Array> results = staged.Download();
    const Array keys = step.Appended(step.keys, step.Rotated(step.new_keys));
    const Array values = step.Appended(step.values, step.new_values);
    EXPECT_OK(CheckSameBytes(keys, results[1]));
    EXPECT_OK(CheckSameBytes(values, results[2]));
    EXPECT_OK(staged.VerifyGaps());
    const Call unfused =
        AttentionOf(step.Rotated(step.query), keys, values, step.mask);
    EXPECT_OK(
        reference::CheckSample(unfused.Expect()[0], results[0].view(), 20));
    ExpectSameBits(ResultOf(unfused), results[0]);
  }
};
GEMOPS_ON_ALL_BACKENDS(AppendTest);

TEST_P(AppendTest, OneTokenAnywhereInTheCache) {
  for (const DType dtype : kModelFloats) {
    for (const bool rotates : {false, true}) {
      for (const int64_t position : {0, 100, 255, 256, 699}) {
        ExpectStep(StepAt(dtype, {1, 2, 3, 1, 700, 64}, position, rotates));
      }
    }
  }
}

// On a GPU a block then takes several pieces of the cache.
TEST_P(AppendTest, ManyHeadsOverALongCache) {
  for (const int64_t position : {5, 600, 1098}) {
    ExpectStep(StepAt(kBFloat16, {10, 10, 2, 2, 1100, 16}, position, true));
  }
}

TEST_P(AppendTest, ManyQueriesAndWidths) {
  for (const DType dtype : kModelFloats) {
    for (const bool rotates : {false, true}) {
      ExpectStep(StepAt(dtype, {2, 1, 12, 3, 300, 80}, 254, rotates));
      ExpectStep(StepAt(dtype, {1, 2, 1, 16, 300, 128}, 250, rotates));
      ExpectStep(StepAt(dtype, {2, 2, 4, 16, 16, 256, 8}, 0, rotates));
      ExpectStep(StepAt(dtype, {2, 2, 3, 2, 40, 6, 5}, 9, rotates));
    }
  }
}

TEST_P(AppendTest, AnyLayouts) {
  for (int i = 0; i < 30; ++i) {
    Step step =
        StepAt(random_.Pick(kModelFloats), {2, 2, 2, 3, 40, 16}, 20, true);
    for (Array* each :
         {&step.query, &step.keys, &step.values, &step.new_keys,
          &step.new_values, &step.positions, &*step.cos, &*step.sin}) {
      *each = Rearranged(*each, random_.Pick(kAllArrangements));
    }
    ExpectStep(step);
  }
}

TEST_P(AppendTest, EachBatchEntryHasItsPositionsAndTheLastDuplicateWins) {
  for (const DType dtype : kModelFloats) {
    Step step = StepAt(dtype, {2, 2, 2, 3, 600, 64}, 597, true);
    step.positions = Values(kInt64, {2, 3}, {300, 5, 300, 598, 0, 0});
    step.mask =
        Mask(kBool, {600}, [](DimSpan index) { return index[0] < 597; });
    ExpectStep(step);
  }
}

TEST_P(AppendTest, AHiddenNewRowIsStillWritten) {
  Step step = StepAt(kBFloat16, {1, 2, 2, 1, 700, 64}, 600, true);
  step.mask = Mask(kBool, {700}, [](DimSpan index) { return index[0] < 9; });
  ExpectStep(step);
}

TEST_P(AppendTest, APositionOutOfRangeIsAnError) {
  for (const int64_t position : {int64_t{-1}, int64_t{40}, Pow2(32)}) {
    Step step = StepAt(kFloat32, {2, 2, 2, 2, 40, 16}, 9, false);
    step.positions = Values(kInt64, {2, 2}, {9, 10, 9, position});
    const StagedCall staged = step.Stage(stream());
    absl::Status status = Step::Run(staged, stream());
    status.Update(stream().Synchronize());
    EXPECT_TRUE(Fails(status, kOutOfRange, {"out of range"}));
    EXPECT_OK(on_cpu() ? staged.VerifyUntouched() : staged.VerifyGaps());
  }
}

TEST_P(AppendTest, Errors) {
  const Step good = StepAt(kFloat32, {2, 2, 2, 2, 5, 8}, 1, true);
  const auto expect = [&](auto member, const auto& bad,
                          const Phrases& phrases) {
    Step step = good;
    step.*member = bad;
    const StagedCall staged = step.Stage(stream());
    EXPECT_TRUE(Fails(Step::Run(staged, stream()), kInvalidArgument, phrases));
    EXPECT_OK(staged.VerifyUntouched());
  };
  expect(&Step::new_keys, Ones({2, 2, 1, 8}), {"new_keys"});
  expect(&Step::new_values, Ones({2, 2, 2, 7}), {"new_values"});
  expect(&Step::positions, Vector(kInt32, {1, 2}), {"positions", "int32"});
  expect(&Step::positions, Vector(kInt64, {1}), {"positions"});
  expect(&Step::positions, Values(kInt64, {2, 1}, {1, 2}), {"positions"});
  expect(&Step::sin, std::nullopt, {"both cos and sin"});
  expect(&Step::cos, Ones({4}), {"cos"});
  expect(&Step::values, good.keys, {"overlap"});
  expect(&Step::new_keys, Narrowed(good.keys, 2, 0, 2), {"overlap"});
}

}  // namespace
}  // namespace gemops::test
