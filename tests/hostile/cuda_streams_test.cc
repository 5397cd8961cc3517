// Work that runs on several CUDA streams at once shares no scratch.

#include <cuda_runtime_api.h>

#include <array>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tests/support/cuda_support.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

constexpr int kLanes = 4;
constexpr int kRounds = 10;

// Each lane is a CUDA stream that runs the same op on data of its own.
class CudaStreamsTest : public TableTest<Sample> {
 protected:
  void SetUp() override {
    TableTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    Generator random(1);
    for (int lane = 0; lane < kLanes; ++lane) {
      // Few outputs with many elements each, so that reductions need scratch,
      // and few enough blocks for the lanes to run side by side.
      const Dims sizes = lane < kLanes / 2 ? Dims{3, 50001} : Dims{50001, 3};
      const Call call = row().call(random.Data(
          kFloat32, Arrange(sizes), lane % 2 ? Mix::kSmall : Mix::kOrdinary));
      const Stream& own = lanes_.emplace_back(NewStream());
      const StagedCall& staged =
          calls_.emplace_back(own, call, call.BlankOutputs());
      ASSERT_OK(staged.Into(own));
      ASSERT_OK(staged.Verify());
      alone_.push_back(staged.Download());
    }
  }

  cudaStream_t native(int lane) const {
    return static_cast<cudaStream_t>(lanes_[lane].native_stream());
  }

  // Holds the lanes back until `enqueue` has filled them all, and expects each
  // to give the bytes that it gave alone.
  void Race(absl::FunctionRef<void(int lane)> enqueue) const {
    const auto starter = static_cast<cudaStream_t>(stream().native_stream());
    cudaEvent_t go = nullptr;
    ASSERT_EQ(cudaEventCreate(&go), cudaSuccess);
    for (int round = 0; round < kRounds && !HasFailure(); ++round) {
      for (const StagedCall& call : calls_) call.ResetOutputs();
      {
        const Gate gate(starter);
        EXPECT_EQ(cudaEventRecord(go, starter), cudaSuccess);
        for (int lane = 0; lane < kLanes; ++lane) {
          EXPECT_EQ(cudaStreamWaitEvent(native(lane), go), cudaSuccess);
          enqueue(lane);
        }
      }
      for (int lane = 0; lane < kLanes; ++lane) {
        const std::vector<Array> results = calls_[lane].Download();
        for (size_t i = 0; i < results.size(); ++i) {
          EXPECT_OK(CheckSameBytes(alone_[lane][i], results[i]));
        }
      }
    }
    EXPECT_EQ(cudaEventDestroy(go), cudaSuccess);
  }

  std::vector<Stream> lanes_;
  std::vector<StagedCall> calls_;

 private:
  std::vector<std::vector<Array>> alone_;
};
INSTANTIATE_TEST_SUITE_P(
    , CudaStreamsTest,
    testing::Combine(testing::ValuesIn(Samples()),
                     testing::Values(AllBackends().back())),
    CudaStreamsTest::Name);

TEST_P(CudaStreamsTest, RunAtOnce) {
  Race([&](int lane) { EXPECT_OK(calls_[lane].Into(lanes_[lane])); });
}

// All are captured on one Stream, where scratch kept for the next call would be
// the same in every graph.
TEST_P(CudaStreamsTest, ReplayGraphsAtOnce) {
  std::array<cudaGraphExec_t, kLanes> executables = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamBeginCapture(native(0), cudaStreamCaptureModeGlobal),
              cudaSuccess);
    EXPECT_OK(calls_[lane].Into(lanes_[0]));
    ASSERT_EQ(cudaStreamEndCapture(native(0), &graph), cudaSuccess);
    ASSERT_EQ(cudaGraphInstantiate(&executables[lane], graph, 0), cudaSuccess);
    ASSERT_EQ(cudaGraphDestroy(graph), cudaSuccess);
    // The driver may wait while it maps a graph's memory for the first time.
    ASSERT_EQ(cudaGraphLaunch(executables[lane], native(lane)), cudaSuccess);
    ASSERT_OK(lanes_[lane].Synchronize());
  }
  Race([&](int lane) {
    EXPECT_EQ(cudaGraphLaunch(executables[lane], native(lane)), cudaSuccess);
  });
  for (cudaGraphExec_t executable : executables) {
    EXPECT_EQ(cudaGraphExecDestroy(executable), cudaSuccess);
  }
}

}  // namespace
}  // namespace gemops::test
