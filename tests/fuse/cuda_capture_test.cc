// A fused function inside a CUDA graph of the caller's.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "gemops/fuse/fused.h"
#include "gemops/gemops.h"
#include "tests/fuse/random_graph.h"
#include "tests/fuse/tiers.h"

namespace gemops::test {
namespace {

using fuse::Expr;

class FusedCaptureTest : public TiersTest {};
GEMOPS_ON_ALL_BACKENDS(FusedCaptureTest);

TEST_P(FusedCaptureTest, ReplaysSeveralLaunchesAndTheirTemporaries) {
  if (on_cpu()) GTEST_SKIP() << "only a GPU has graphs";
  const fuse::Fused function = fuse::Fuse([](const Expr& x) {
    const Expr centred = x - Mean(x, 0, true);
    return centred * Sum(centred * centred, 1, true);
  });
  const auto native = static_cast<cudaStream_t>(stream().native_stream());
  const Tensor x = *Tensor::Empty(stream(), kFloat32, {3000, 200});
  const Tensor out = *Tensor::Empty(stream(), kFloat32, {3000, 200});
  const std::string passes = *function.Explain(stream(), {x});
  ASSERT_GT(std::ranges::count(passes, '\n'), 1) << passes;

  Generator random(1);
  OnEachTier([&] {
    fuse::LoadKernels(stream());
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    const absl::Cleanup destroy = [&] {
      cudaGraphExecDestroy(executable);
      cudaGraphDestroy(graph);
    };
    ASSERT_EQ(cudaStreamBeginCapture(native, cudaStreamCaptureModeGlobal),
              cudaSuccess);
    EXPECT_OK(function.Into(stream(), {x}, {out}));
    ASSERT_EQ(cudaStreamEndCapture(native, &graph), cudaSuccess);
    ASSERT_EQ(cudaGraphInstantiate(&executable, graph, 0), cudaSuccess);
    for (int replay = 0; replay < 3; ++replay) {
      const Uploaded values(
          stream(),
          random.Data(kFloat32, Arrange({3000, 200}), Mix::kOrdinary));
      ASSERT_OK(CopyInto(stream(), values.view(), x));
      ASSERT_EQ(cudaGraphLaunch(executable, native), cudaSuccess);
      EXPECT_OK(CheckSameBits(stream(), function(stream(), {x})->front(), out));
    }
  });
}

}  // namespace
}  // namespace gemops::test
