// What a CUDA program can count on when it lends its own stream and memory.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tests/support/cuda_support.h"
#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

class CudaTest : public CallTest {
 protected:
  const Backend& backend() const override { return AllBackends().back(); }

  void SetUp() override {
    CallTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    ASSERT_EQ(cudaStreamCreateWithFlags(&native_, cudaStreamNonBlocking),
              cudaSuccess);
    staging_ = NewStream({.allocator = &cuda_malloc_});
  }

  void TearDown() override {
    if (native_ != nullptr) {
      EXPECT_EQ(cudaStreamDestroy(native_), cudaSuccess);
    }
    CallTest::TearDown();
  }

  // Every op, in cudaMalloc memory, big enough to need several blocks.
  std::vector<StagedCall> StageSamples() const {
    Generator random(1);
    std::vector<Call> calls;
    for (const Dims& sizes : {Dims{3, 50001}, Dims{5001, 32}}) {
      const Array x = random.Data(kFloat32, Arrange(sizes), Mix::kOrdinary);
      for (const Sample& sample : Samples()) calls.push_back(sample.call(x));
    }
    calls.push_back(FillOf(0.1, kBFloat16, {3, 50001}));
    // These need an error flag, and more inputs than a launch can describe.
    calls.push_back(
        kFloorDiv(Iota(kInt32, Arrange({99})), Full(kInt32, {99}, 7)));
    calls.push_back(CatOf(std::vector(5000, Iota(kInt32, Arrange({3})))));

    std::vector<StagedCall> staged;
    staged.reserve(calls.size());
    for (const Call& call : calls) {
      staged.emplace_back(staging_, call, call.BlankOutputs());
    }
    return staged;
  }

  // Captures every op before any has run, then replays each twice.
  absl::Status CaptureAndReplay() const {
    const std::vector<StagedCall> calls = StageSamples();
    const Stream own = NewStream({.native_stream = native_});
    std::vector<cudaGraph_t> graphs(calls.size());
    absl::Status status;
    for (size_t i = 0; i < calls.size() && status.ok(); ++i) {
      std::cerr << "capturing " << calls[i].call().ToString() << "\n";
      status.Update(ToStatus(
          cudaStreamBeginCapture(native_, cudaStreamCaptureModeGlobal)));
      status.Update(calls[i].Into(own));
      status.Update(ToStatus(cudaStreamEndCapture(native_, &graphs[i])));
      status.Update(calls[i].VerifyUntouched());
    }
    for (size_t i = 0; i < calls.size() && status.ok(); ++i) {
      std::cerr << "replaying " << calls[i].call().ToString() << "\n";
      status.Update(Replay(graphs[i], calls[i], own));
    }
    return status;
  }

  absl::Status Replay(cudaGraph_t graph, const StagedCall& call,
                      const Stream& own) const {
    cudaGraphExec_t executable = nullptr;
    absl::Status status = ToStatus(cudaGraphInstantiate(&executable, graph, 0));
    for (int replay = 0; replay < 2 && status.ok(); ++replay) {
      call.ResetOutputs();
      status.Update(ToStatus(cudaGraphLaunch(executable, native_)));
      status.Update(own.Synchronize());
      status.Update(call.Verify());
    }
    status.Update(ToStatus(cudaGraphExecDestroy(executable)));
    status.Update(ToStatus(cudaGraphDestroy(graph)));
    return status;
  }

  cudaStream_t native_ = nullptr;

 private:
  CudaMallocAllocator cuda_malloc_;
  Stream staging_;
};

TEST_F(CudaTest, RunsOnTheCallersStreamAndAllocator) {
  CudaMallocAllocator cuda_malloc;
  TrackingAllocator allocator(cuda_malloc);
  const Stream own =
      NewStream({.native_stream = native_, .allocator = &allocator});
  EXPECT_EQ(own.native_stream(), native_);
  for (const StagedCall& call : StageSamples()) {
    SCOPED_TRACE(call.call().ToString());
    ASSERT_OK(call.Allocate(own));
    EXPECT_EQ(cuda_malloc.last_stream(), native_);
    ASSERT_OK(call.Into(own));
    ASSERT_EQ(cudaStreamSynchronize(native_), cudaSuccess);
    EXPECT_OK(call.Verify());
  }
  EXPECT_EQ(own.host_fallback_count(), 0);
}

TEST_F(CudaTest, RunsOnTheDefaultStream) {
  const Stream own = NewStream({.native_stream = static_cast<void*>(nullptr)});
  EXPECT_EQ(own.native_stream(), nullptr);
  const Call call = MeanOf(Ones({300001}));
  const StagedCall staged(own, call, call.BlankOutputs());
  ASSERT_OK(staged.Into(own));
  EXPECT_OK(staged.Verify());
}

TEST_F(CudaTest, CallsDoNotWaitForTheDevice) {
  const Stream own = NewStream({.native_stream = native_});
  const std::vector<StagedCall> calls = StageSamples();
  // The driver itself may wait while it loads a kernel for the first time.
  for (const StagedCall& call : calls) ASSERT_OK(call.Allocate(own));
  ASSERT_OK(own.Synchronize());

  for (const StagedCall& call : calls) {
    const Gate gate(native_);
    ASSERT_OK(call.Allocate(own));
    ASSERT_OK(call.Into(own));
    ASSERT_FALSE(gate.open()) << call.call().ToString();
  }
}

TEST_F(CudaTest, EveryOpCanBeCapturedOnItsFirstUse) {
  // This style runs the statement in a new process, where no op has run yet.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        const absl::Status status = CaptureAndReplay();
        std::cerr << status << "\n";
        std::_Exit(status.ok() && !HasFailure() ? 0 : 1);
      },
      testing::ExitedWithCode(0), "");
}

TEST_F(CudaTest, SynchronizeReportsAZeroDivisorOnce) {
  const Array a = Vector(kInt32, {7, 8, 9});
  const Array b = Vector(kInt32, {2, 0, -2});
  for (const BinaryFunction& divide :
       {kTruncDiv, kFloorDiv, kRemainder, kFmod}) {
    const Call call = divide(a, b);
    const StagedCall staged(stream(), call, call.BlankOutputs());
    const Stream own = NewStream({.native_stream = native_});
    ASSERT_OK(staged.Into(own));
    ASSERT_EQ(cudaStreamSynchronize(native_), cudaSuccess);
    EXPECT_OK(stream().Synchronize()) << "reported on another stream";
    EXPECT_TRUE(
        Fails(own.Synchronize(), kInvalidArgument, {"ZeroDivisionError"}));
    EXPECT_OK(own.Synchronize());
    // That element is 0, and the others are right.
    EXPECT_OK(staged.Verify());
  }
}

}  // namespace
}  // namespace gemops::test
