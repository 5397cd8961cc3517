// Plans for views far too large to exist. A kernel that only keeps its work
// stands in for the real ones, so no element is touched.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/overlap.h"
#include "gemops/pointwise/map.h"
#include "gemops/reduce/front_end.h"
#include "tests/hostile/fuzzer.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

std::optional<Iteration> launched;

const Compiled* KeepIteration(int) {
  static constexpr Engine kEngine = {
      [](const Compiled&, const Stream&, const Iteration& iteration) {
        launched = iteration;
        return absl::OkStatus();
      }};
  static constexpr Compiled kLoops = {&kEngine};
  return &kLoops;
}

constexpr OpKernel kKeepIteration = {"keep_plan", KeepIteration, nullptr};

// The iteration walks `slot` from the view's lowest element exactly to its
// highest.
void ExpectSpans(const Iteration& iteration, int slot, const View& view) {
  SCOPED_TRACE(Describe(view));
  ASSERT_TRUE(IsValid(view));
  if (iteration.slots[slot].role == Slot::Role::kImmediate) {
    EXPECT_EQ(view.numel(), 1);
  } else if (view.numel() == 0) {
    EXPECT_EQ(iteration.slots[slot].data, nullptr);
  } else {
    const int64_t back =
        iteration.loop.ReachBack(slot) + iteration.reduced.ReachBack(slot);
    EXPECT_EQ(reinterpret_cast<intptr_t>(iteration.slots[slot].data) + back,
              LowestOf(view));
    EXPECT_EQ(iteration.loop.Reach(slot) + iteration.reduced.Reach(slot) - back,
              ReachOf(view));
  }
}

class PlanningTest : public testing::Test {
 protected:
  static constexpr int kRounds = 10000;

  Dims OftenHugeSizes() {
    Dims sizes = fuzzer_.AnySizes();
    if (!sizes.empty() && fuzzer_.OneIn(3)) {
      sizes[fuzzer_.Between(0, std::ssize(sizes) - 1)] =
          fuzzer_.Between(Pow2(32), Pow2(45));
    }
    return sizes;
  }

  // Runs `op` into a view of the fuzzer's, which it returns if there is a
  // launch.
  std::optional<View> PlanInto(
      absl::FunctionRef<absl::Status(const Output&)> op) {
    launched.reset();
    std::optional<MutableView> out;
    const auto provider =
        [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
      // Far above the inputs, so that even huge ones seldom overlap it.
      const MutableView view = fuzzer_.AnyView(arena_, spec.dtype, spec.sizes);
      return out.emplace(reinterpret_cast<void*>(Pow2(60)), view.dtype(),
                         view.sizes(), view.strides());
    };
    EXPECT_TRUE(op(provider).ok() || !launched.has_value());
    if (!launched.has_value()) return std::nullopt;
    ExpectSpans(*launched, kResultSlot, *out);
    EXPECT_EQ(launched->loop.Count(), out->numel());
    return out;
  }

  // A fuzzer that never got this far would prove nothing.
  void CountIfHuge(const View& view) { huge_ += view.numel() > Pow2(32); }
  void TearDown() override { EXPECT_GT(huge_, kRounds / 200); }

  Fuzzer fuzzer_;
  Arena arena_;

 private:
  int huge_ = 0;
};

TEST_F(PlanningTest, Pointwise) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const Dims sizes = OftenHugeSizes();
    const View a = fuzzer_.AnyView(arena_, fuzzer_.SizesLike(sizes));
    const View b = fuzzer_.AnyView(arena_, fuzzer_.SizesLike(sizes));
    const std::optional<View> out = PlanInto([&](const Output& output) {
      return pointwise::Map(
          "map", {{}, kKeepIteration, ArgumentNames("(a, b)"), "", ""},
          Stream(), {a, b}, output);
    });
    if (!out.has_value()) continue;
    ExpectSpans(*launched, kSourceSlot, a);
    ExpectSpans(*launched, kSourceSlot + 1, b);
    CountIfHuge(*out);
  }
}

TEST_F(PlanningTest, Reduction) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const View input = fuzzer_.AnyView(arena_, OftenHugeSizes());
    const std::optional<View> out = PlanInto([&](const Output& output) {
      return reduce::Reduce({"reduce", kKeepIteration, kFloat32}, Stream(),
                            input, fuzzer_.SomeDims(input.rank()),
                            fuzzer_.OneIn(2), {.values = &output});
    });
    if (!out.has_value()) continue;
    ExpectSpans(*launched, kReduceInputSlot, input);
    EXPECT_EQ(launched->reduced.Count() * out->numel(), input.numel());
    CountIfHuge(input);
  }
}

TEST_F(PlanningTest, Copy) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const Dims sizes = OftenHugeSizes();
    const View from = fuzzer_.AnyView(arena_, sizes);
    const MutableView to = fuzzer_.AnyView(arena_, sizes);
    if (!IsValid(from) || !IsValid(to) || to.numel() == 0) continue;
    const Iteration iteration = IterateCopy(from, to);
    ExpectSpans(iteration, kSourceSlot, from);
    ExpectSpans(iteration, kResultSlot, to);
    EXPECT_EQ(iteration.loop.Count(), to.numel());
    CountIfHuge(to);
  }
}

// The address of each byte of each element.
std::multiset<intptr_t> BytesOf(const View& view) {
  std::multiset<intptr_t> bytes;
  const int element = SizeOf(view.dtype());
  reference::ForEachOffset(view.sizes(), view.strides(), 0, [&](int64_t at) {
    for (int byte = 0; byte < element; ++byte) {
      bytes.insert(reinterpret_cast<intptr_t>(view.data()) + at * element +
                   byte);
    }
  });
  return bytes;
}

TEST(OverlapTest, AgreesWithListingEveryByte) {
  Fuzzer fuzzer;
  Arena arena;
  const auto tangled = [&] {
    const DType dtype = fuzzer.Pick(kInts);
    Dims sizes(fuzzer.Between(0, 3));
    Dims strides(sizes.size());
    for (int64_t& size : sizes) size = fuzzer.Between(1, 4);
    for (int64_t& stride : strides) stride = fuzzer.Between(-4, 14);
    return View(arena.data() + 512 + fuzzer.Between(0, 9) * SizeOf(dtype),
                dtype, sizes, strides);
  };
  for (int round = 0; round < 5000; ++round) {
    const View a = tangled();
    const View b = tangled();
    const std::multiset<intptr_t> bytes = BytesOf(a);
    ASSERT_EQ(OverlapsItself(a),
              std::ranges::adjacent_find(bytes) != bytes.end())
        << Describe(a);
    ASSERT_EQ(Overlaps(a, b),
              std::ranges::any_of(
                  BytesOf(b), [&](intptr_t at) { return bytes.contains(at); }))
        << Describe(a) << " and " << Describe(b);
  }
}

}  // namespace
}  // namespace gemops::test
