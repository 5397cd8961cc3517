// What every op promises about its arguments, its memory and its threads.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

class ContractTest : public TableTest<Sample> {
 protected:
  Call CallOn(DimSpan sizes, Arrangement arrangement = kRowMajor) const {
    return row().call(Generator(1).Data(kFloat32, Arrange(sizes, arrangement),
                                        Mix::kOrdinary));
  }
  Call SmallCall() const { return CallOn({6, 8}, kTransposed); }

  // Views that no op may accept, otherwise like `view`.
  std::vector<MutableView> Spoil(const View& view) const {
    auto* const data = static_cast<char*>(const_cast<void*>(view.data()));
    const auto with = [&](void* pointer, DimSpan strides, Device device) {
      return MutableView(pointer, view.dtype(), view.sizes(), strides, device);
    };
    std::vector<MutableView> views = {
        with(nullptr, view.strides(), view.device()),
        with(data, view.strides(),
             on_cpu() ? Device::Accelerator() : Device::Cpu()),
    };
    if (SizeOf(view.dtype()) > 1) {
      views.push_back(with(data + 1, view.strides(), view.device()));
    }
    if (view.rank() > 0) {
      views.push_back(with(data, Dims(view.rank(), -Pow2(55)), view.device()));
      views.push_back(with(data, Dims(view.rank(), Pow2(62)), view.device()));
    }
    return views;
  }
};
GEMOPS_FOR_ROWS(, ContractTest, testing::ValuesIn(Samples()));

TEST_P(ContractTest, ProviderIsToldTheNewResultsLayout) {
  const Call call = SmallCall();
  const StagedCall staged(stream(), call, call.BlankOutputs(kPadded));
  const Tensors results = staged.Allocate(stream());
  ASSERT_OK(results);

  for (int i = 0; i < call.output_count; ++i) {
    int calls = 0;
    const auto provider =
        [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
      ++calls;
      EXPECT_EQ(spec.dtype, (*results)[i].dtype());
      EXPECT_EQ(Format(spec.sizes), Format((*results)[i].sizes()));
      EXPECT_EQ(Format(spec.strides), Format((*results)[i].strides()));
      return staged.outputs()[i];
    };
    std::vector<Output> outputs;
    outputs.reserve(call.output_count);
    for (int j = 0; j < call.output_count; ++j) {
      outputs.push_back(j == i ? Output(provider)
                               : Output(staged.outputs()[j]));
    }
    staged.ResetOutputs();
    ASSERT_OK(call.into(stream(), staged.inputs(), outputs));
    EXPECT_EQ(calls, 1);
    EXPECT_OK(staged.Verify());
  }
}

TEST_P(ContractTest, ProvidersErrorEndsTheCall) {
  const Call call = SmallCall();
  const StagedCall staged(stream(), call, call.BlankOutputs());
  const auto provider = [](const TensorSpec&) -> absl::StatusOr<MutableView> {
    absl::Status error = absl::CancelledError("only asking");
    error.SetPayload("reason", absl::Cord("sizes"));
    return error;
  };
  std::vector<Output> outputs(staged.outputs().begin(),
                              staged.outputs().end() - 1);
  outputs.emplace_back(provider);
  const absl::Status status = call.into(stream(), staged.inputs(), outputs);
  EXPECT_TRUE(Fails(status, absl::StatusCode::kCancelled, {"only asking"}));
  EXPECT_TRUE(status.GetPayload("reason").has_value());
  EXPECT_OK(staged.VerifyUntouched());
}

TEST_P(ContractTest, RefusesInvalidInputs) {
  const Call call = SmallCall();
  const StagedCall staged(stream(), call, call.BlankOutputs());
  const std::vector<Output> outputs(staged.outputs().begin(),
                                    staged.outputs().end());
  std::vector<View> inputs = staged.inputs();
  for (const MutableView& spoiled : Spoil(staged.inputs()[0])) {
    inputs[0] = spoiled;
    EXPECT_TRUE(Fails(call.into(stream(), inputs, outputs), kInvalidArgument,
                      {call.op + ": "}));
  }
  EXPECT_OK(staged.VerifyUntouched());
}

TEST_P(ContractTest, RefusesInvalidOutputs) {
  const Call call = SmallCall();
  const StagedCall staged(stream(), call, call.BlankOutputs());
  for (int i = 0; i < call.output_count; ++i) {
    for (const MutableView& spoiled : Spoil(staged.outputs()[i])) {
      std::vector<MutableView> views = staged.outputs();
      views[i] = spoiled;
      const std::vector<Output> outputs(views.begin(), views.end());
      EXPECT_TRUE(Fails(call.into(stream(), staged.inputs(), outputs),
                        kInvalidArgument, {call.op + ": "}));
    }
  }
  EXPECT_OK(staged.VerifyUntouched());
}

TEST_P(ContractTest, RefusesOutputsOfOtherSizes) {
  const Call call = SmallCall();
  for (int i = 0; i < call.output_count; ++i) {
    std::vector<Array> outputs = call.BlankOutputs();
    Dims sizes(outputs[i].sizes().begin(), outputs[i].sizes().end());
    const std::string wanted = Format(sizes);
    sizes.push_back(1);
    outputs[i] = Blank(outputs[i].dtype(), Arrange(sizes));
    ExpectRefused(call, outputs, {wanted, Format(sizes)});
  }
}

TEST_P(ContractTest, RefusesOverlappingOutputs) {
  const Array memory = Iota(kFloat32, Arrange({200}));
  const Call call = row().call(memory.Alias(Arrange({6, 8})));
  for (int i = 0; i < call.output_count; ++i) {
    std::vector<Array> outputs = call.BlankOutputs();
    const DType dtype = outputs[i].dtype();
    Layout layout = Arrange(outputs[i].sizes(), kMisaligned);
    outputs[i] = memory.Alias(dtype, layout);
    ExpectRefused(call, outputs, {"overlap"});

    // A matrix overlaps itself with strides of 1, and a vector with 0.
    const auto long_dims = std::ranges::count_if(
        layout.sizes, [](int64_t size) { return size > 1; });
    if (long_dims == 0) continue;
    layout.strides.assign(layout.sizes.size(), long_dims > 1 ? 1 : 0);
    outputs[i] = Blank(dtype, layout);
    ExpectRefused(call, outputs, {"overlap"});
  }
}

TEST_P(ContractTest, SameBitsAtAnyThreadCount) {
  for (const Dims& sizes :
       {Dims{700, 1501}, Dims{3, 200001}, Dims{200001, 3}}) {
    const Call call = CallOn(sizes);
    SCOPED_TRACE(call.ToString());
    const StagedCall staged(stream(), call, call.BlankOutputs());
    ASSERT_OK(staged.Into(stream()));
    const std::vector<Array> first = staged.Download();

    for (const int threads : {1, 3, 7, 16}) {
      SplittingExecutor executor(threads, /*is_static=*/threads == 7);
      const Stream other = NewStream({.executor = &executor});
      staged.ResetOutputs();
      ASSERT_OK(staged.Into(other));
      ASSERT_OK(other.Synchronize());
      const std::vector<Array> again = staged.Download();
      for (size_t i = 0; i < first.size(); ++i) {
        EXPECT_OK(CheckSameBytes(first[i], again[i])) << threads << " threads";
      }
      EXPECT_TRUE(executor.used() || !on_cpu());
    }
  }
}

TEST_P(ContractTest, TakesAllMemoryFromTheCallersAllocator) {
  const Call call = CallOn({100001, 5});
  const StagedCall staged(stream(), call);

  // Each allocation fails in turn, until there is none left to fail.
  for (int granted = 0; granted < 100; ++granted) {
    TrackingAllocator allocator(stream().allocator());
    const Stream own = NewStream({.allocator = &allocator});
    allocator.FailAfter(granted);
    const Tensors results = staged.Allocate(own);
    ASSERT_OK(own.Synchronize());
    if (results.ok()) {
      EXPECT_GE(allocator.live_blocks(), call.output_count);
      return;
    }
    EXPECT_TRUE(Fails(results, kResourceExhausted));
  }
  FAIL() << "the call never succeeded";
}

TEST_P(ContractTest, MakesNoNeedlessCopyOfAStridedInput) {
  const Call call = CallOn({700, 1501}, kStepped);
  const StagedCall staged(stream(), call, call.BlankOutputs());
  TrackingAllocator allocator(stream().allocator());
  const Stream own = NewStream({.allocator = &allocator});
  ASSERT_OK(staged.Into(own));
  ASSERT_OK(own.Synchronize());
  EXPECT_LT(allocator.total_bytes(),
            sizeof(float) * 700 * 1501 * (row().copies_gaps_away ? 2 : 1));
}

}  // namespace
}  // namespace gemops::test
