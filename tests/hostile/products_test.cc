// Skinny products and attention as guests. They take no float64 and need
// operands that fit each other, so the samples of the other tests lack them.

#include <sys/mman.h>

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "tests/hostile/fenced.h"
#include "tests/hostile/fuzzer.h"
#include "tests/product/calls.h"
#include "tests/support/fakes.h"

namespace gemops::test {
namespace {

class HostileProductsTest : public ProductTest {
 protected:
  // One call of each kind. `size` counts outputs or positions, and `width`
  // inputs or a head's elements.
  std::vector<Call> Calls(int64_t rows, int64_t size, int64_t width,
                          Arrangement order = kRowMajor) {
    const DType dtype = random_.Pick(kModelFloats);
    const Array bias = Noise(dtype, {size});
    const Array scales = Noise(dtype, {size, 1});
    const Array codes = Rearranged(Full(kInt8, {size, width}, 0x35), order);
    const Array cache = Noise(dtype, {1, 2, size, width}, order);
    return {LinearOf(Noise(dtype, {rows, width}),
                     Noise(dtype, {size, width}, order), bias),
            QuantizedLinearOf(Noise(dtype, {rows, width}), codes, scales,
                              {kInt8}, bias),
            QuantizedLinearOf(Noise(dtype, {rows, 2 * width}), codes, scales,
                              {kInt8, 0, "low_first"}),
            AttentionOf(Noise(dtype, {1, 4, rows, width}), cache, cache.Clone(),
                        Tiled(kBool, {size}, {true, true, false}))};
  }

  void ExpectWithinBounds(const Call& call, Flush flush) const {
    SCOPED_TRACE(call.ToString());
    std::deque<Fenced> inputs;
    std::vector<View> views;
    views.reserve(call.inputs.size());
    for (const Array& input : call.inputs) {
      views.push_back(inputs.emplace_back(input, flush, PROT_READ).view());
    }
    Fenced out(call.BlankOutputs()[0], flush, PROT_READ | PROT_WRITE);
    ASSERT_OK(call.into(stream(), views, {out.view()}));
    EXPECT_OK(reference::CheckSample(call.Expect()[0], out.view(), 10));
    EXPECT_TRUE(out.WipeAndCheckGaps());
  }
};
GEMOPS_ON_ALL_BACKENDS(HostileProductsTest);

TEST_P(HostileProductsTest, TouchNothingPastAnyTail) {
  if (!on_cpu()) GTEST_SKIP() << "needs the host's pages";
  for (int64_t width = 1; width <= 70 && !HasFailure(); ++width) {
    for (const Arrangement order : {kRowMajor, kTransposed}) {
      for (const Call& call :
           Calls(random_.Between(1, 5), random_.Between(1, 70), width, order)) {
        ExpectWithinBounds(call, Flush::kLastByte);
        ExpectWithinBounds(call, Flush::kFirstByte);
      }
    }
  }
}

TEST_P(HostileProductsTest, SurviveAWantOfMemory) {
  for (const Call& call : Calls(3, 600, 64)) {
    const StagedCall staged(stream(), call);
    // Each allocation fails in turn, until there is none left to fail.
    absl::Status status = absl::UnknownError("not yet run");
    for (int granted = 0; granted < 10 && !status.ok(); ++granted) {
      TrackingAllocator allocator(stream().allocator());
      const Stream own = NewStream({.allocator = &allocator});
      allocator.FailAfter(granted);
      status = staged.Allocate(own).status();
      ASSERT_OK(own.Synchronize());
      EXPECT_TRUE(status.ok() || Fails(status, kResourceExhausted)) << status;
    }
    EXPECT_OK(status);
  }
}

TEST_P(HostileProductsTest, AnyViewGivesAnErrorOrTheRightResult) {
  if (!on_cpu()) GTEST_SKIP() << "the fuzzer's memory is the host's";
  constexpr int kRounds = 500;
  Fuzzer fuzzer;
  Arena arena;
  int ran = 0;
  int refused = 0;
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    for (const Call& call : Calls(fuzzer.Between(1, 3), fuzzer.Between(1, 4),
                                  fuzzer.Between(1, 4))) {
      std::vector<View> inputs;
      inputs.reserve(call.inputs.size());
      for (const Array& own : call.inputs) inputs.push_back(own.view());
      View& drawn = inputs[fuzzer.Between(0, std::ssize(inputs) - 1)];
      drawn =
          fuzzer.AnyView(arena, drawn.dtype(), fuzzer.SizesLike(drawn.sizes()));
      if (IsValid(drawn) && !arena.Holds(drawn)) continue;
      SCOPED_TRACE(absl::StrCat(call.ToString(), "\n  ", Describe(drawn)));
      const Array out = call.BlankOutputs()[0];
      const absl::Status status = call.into(stream(), inputs, {out.view()});
      if (status.ok()) {
        ++ran;
        ASSERT_TRUE(IsValid(drawn));
        EXPECT_OK(reference::Check(call.reference(inputs, {})[0], out.view()));
      } else {
        ++refused;
        EXPECT_TRUE(Fails(status, kInvalidArgument) ||
                    Fails(status, kUnimplemented))
            << status;
        EXPECT_TRUE(absl::StartsWith(status.message(), call.op + ": "));
      }
    }
  }
  // A fuzzer that never got this far would prove nothing.
  EXPECT_GT(ran, kRounds / 2);
  EXPECT_GT(refused, kRounds / 10);
}

}  // namespace
}  // namespace gemops::test
