// Plans for views far too large to exist. A kernel that only keeps its plan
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
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/pointwise/map.h"
#include "gemops/reduce/fold.h"
#include "tests/harness.h"
#include "tests/hostile/fuzzer.h"

namespace gemops::test {
namespace {

std::optional<Plan> launched;

const Compiled* KeepPlan() {
  static constexpr Engine kEngine = {
      [](const Compiled&, const Stream&, const Plan& plan) {
        launched = plan;
        return absl::OkStatus();
      }};
  static constexpr Compiled kLoops = {&kEngine, lanes::Domain::kAll};
  return &kLoops;
}

constexpr Kernel kKeepPlan = {"keep_plan", KeepPlan, nullptr};

// The plan walks `slot` from the view's first element exactly to its last.
void ExpectSpans(const Plan& plan, int slot, const View& view) {
  SCOPED_TRACE(Describe(view));
  ASSERT_TRUE(IsValid(view));
  if (plan.slots[slot].role == Slot::Role::kImmediate) {
    EXPECT_EQ(view.numel(), 1);
  } else if (view.numel() == 0) {
    EXPECT_EQ(plan.slots[slot].data, nullptr);
  } else {
    EXPECT_EQ(plan.slots[slot].data, view.data());
    EXPECT_EQ(plan.loop.Reach(slot) + plan.reduced.Reach(slot), ReachOf(view));
  }
  for (const Loop* loop : {&plan.loop, &plan.reduced}) {
    for (const Axis& axis : *loop) EXPECT_GE(axis.stride[slot], 0);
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

  // Runs `op` into a view of the fuzzer's, which it returns if there is a plan.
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
    ExpectSpans(*launched, kOutSlot, *out);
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
      return pointwise::Map({"map", kKeepPlan}, Stream(), {a, b}, output);
    });
    if (!out.has_value()) continue;
    ExpectSpans(*launched, kFirstSlot, a);
    ExpectSpans(*launched, kSecondSlot, b);
    CountIfHuge(*out);
  }
}

TEST_F(PlanningTest, Reduction) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const View input = fuzzer_.AnyView(arena_, OftenHugeSizes());
    const std::optional<View> out = PlanInto([&](const Output& output) {
      return reduce::Fold({"fold", kKeepPlan, kFloat32}, Stream(), input,
                          fuzzer_.SomeDims(input.rank()), fuzzer_.OneIn(2),
                          {.values = &output});
    });
    if (!out.has_value()) continue;
    ExpectSpans(*launched, kFirstSlot, input);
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
    const Plan plan = PlanCopy(from, to);
    ExpectSpans(plan, kFirstSlot, from);
    ExpectSpans(plan, kOutSlot, to);
    EXPECT_EQ(plan.loop.Count(), to.numel());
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
    for (int64_t& stride : strides) stride = fuzzer.Between(0, 14);
    return View(arena.data() + fuzzer.Between(0, 9) * SizeOf(dtype), dtype,
                sizes, strides);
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
