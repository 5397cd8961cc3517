// The second tier's sources, which compile without a GPU. The tests that need
// NVRTC skip unless GEMOPS_NVRTC names it.

#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "gemops/fuse/cuda/nvrtc.h"
#include "gemops/fuse/cuda/source.h"
#include "gemops/fuse/run/launches.h"
#include "gemops/table/table.h"
#include "tests/fuse/layers.h"
#include "tests/fuse/plan_of.h"
#include "tests/fuse/random_graph.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

namespace fs = std::filesystem;
using fuse::Expr;

template <class Body>
std::vector<std::string> SourcesOf(Body body, absl::Span<const Operand> inputs,
                                   bool is_shared = false) {
  const fuse::Function function = fuse::Record(inputs.size(), body);
  std::vector<std::string> sources;
  const auto plan = PlanOf(function, inputs);
  for (const fuse::ScheduledLaunch& launch : plan->schedule.launches) {
    if (!launch.is_fused()) continue;
    const fuse::Kernel kernel =
        Evaluate(launch.kernel, fuse::Bindings::Hints());
    if (kernel.IsSingleOp()) continue;
    sources.push_back(
        fuse::KernelSource(kernel, fuse::LaunchConfig(kernel), is_shared).text);
  }
  return sources;
}

std::vector<std::string> SourcesOf(const RandomGraph& graph) {
  return SourcesOf([&](absl::Span<const Expr> in) { return graph.Body(in); },
                   graph.Inputs());
}

std::vector<std::string> NormSources(int64_t rows, int64_t length,
                                     double factor) {
  const Array x(kBFloat16, Arrange({rows, length}));
  return SourcesOf(
      [](absl::Span<const Expr> in) {
        return LayerNorm(in[0] * in[1], {}, {}, in[1]);
      },
      {x.view(), factor});
}

TEST(FusedSourceTest, HasNoSizeAndNoNumber) {
  ASSERT_EQ(NormSources(3, 768, 0.5).size(), 1U);
  EXPECT_EQ(NormSources(3, 2000, 0.5), NormSources(100, 4096, 1e-3));
}

class FusedCompilerTest : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("GEMOPS_NVRTC") == nullptr) GTEST_SKIP();
    // Earlier tests' kernels would otherwise end up in this test's cache.
    fuse::WaitForKernels();
    fs::remove_all(cache_);
    setenv("XDG_CACHE_HOME", cache_.c_str(), 1);
  }

  void TearDown() override { fs::remove_all(cache_); }

  // Shards that run at once may share the temporary folder.
  const fs::path cache_ = fs::path(testing::TempDir()) /
                          ("fused_cache_" + std::to_string(getpid()));
};

TEST_F(FusedCompilerTest, CompilesEveryOpGroupAndTraversal) {
  std::vector<std::string> sources = NormSources(2, 50001, 2);
  std::set<std::string> op_groups;
  for (const Op* op : AllOps()) {
    if (op->facts.family != Family::kPointwise) continue;
    for (const DType dtype : {kBFloat16, kInt8}) {
      const auto graph = RandomGraph::Around(Stream(), *op, dtype);
      for (const std::string& source :
           graph ? SourcesOf(*graph) : std::vector<std::string>()) {
        const bool is_new =
            op_groups.insert(source.substr(0, source.find("using Args")))
                .second;
        if (is_new || GraphCount(0) > 0) {
          sources.push_back(source);
        }
      }
    }
  }
  for (int seed = 0; seed < GraphCount(25); ++seed) {
    for (const std::string& source : SourcesOf(RandomGraph(Stream(), seed))) {
      sources.push_back(source);
    }
  }
  for (int turn = 0; const std::string& source : sources) {
    ASSERT_OK(fuse::Compile(source, std::array{90, 75, 120}[turn++ % 3]))
        << source;
  }
}

TEST_F(FusedCompilerTest, CompilesProductsWithTheirSteps) {
  const fuse::Bindings hints = fuse::Bindings::Hints();
  int turn = 0;
  for (const Layer& layer : kLayers) {
    if (layer.launches > 1) continue;
    const std::vector<Array> arrays = layer.Inputs();
    std::vector<Operand> inputs;
    inputs.reserve(arrays.size());
    for (const Array& array : arrays) inputs.emplace_back(array.view());
    const fuse::Function function = fuse::Record(
        inputs.size(),
        [&](absl::Span<const Expr> in) { return layer.Whole(in); });
    const auto [graph, schedule] = ScheduleAsForGpu(function, inputs);
    ASSERT_EQ(schedule.launches.size(), 1U);
    const fuse::ScheduledLaunch& launch = schedule.launches[0];
    std::deque<fuse::Kernel> kernels;
    const auto evaluate = [&](const fuse::SymKernel& kernel) {
      return kernel.instructions.empty()
                 ? nullptr
                 : &kernels.emplace_back(Evaluate(kernel, hints));
    };
    const fuse::AroundProducts around = {evaluate(launch.prologue),
                                         evaluate(launch.kernel)};
    const fuse::Products products =
        EvaluateProducts(graph, launch.products, hints, Stream()).at(0);
    const fuse::AroundProducts inlined = Inlinable(products, around);
    EXPECT_EQ(inlined.prologue, around.prologue);
    EXPECT_EQ(inlined.epilogue, around.epilogue);
    const std::string source = fuse::ProductsSource(products, inlined).text;
    ASSERT_OK(fuse::Compile(source, std::array{90, 75, 120}[turn++ % 3]))
        << source;
  }
}

TEST_F(FusedCompilerTest, CompilesAMapThatSharesLaunches) {
  const Array x(kBFloat16, Arrange({1000}));
  const std::vector<std::string> sources = SourcesOf(
      [](absl::Span<const Expr> in) { return Sqrt(in[0]) / in[1] + in[0]; },
      {x.view(), 0.3}, /*is_shared=*/true);
  for (const int architecture : {75, 90}) {
    ASSERT_OK(fuse::Compile(sources.at(0), architecture));
  }
}

TEST_F(FusedCompilerTest, CompilesWhatOnlyAGpuSchedules) {
  const auto sums = [](absl::Span<const Expr> in) {
    const Expr centered = in[0] * in[1] - Mean(in[0], -1, true);
    return Expr{centered, Sum(centered, 0), Sum(centered * in[0], 0)};
  };
  const auto picks = [](absl::Span<const Expr> in) {
    const Expr is_chosen = Eq(fuse::Apply("iota", {in[2]}), in[1] * 2);
    return Where(is_chosen, in[0], in[1]);
  };
  const auto compile = [](auto body, int64_t length, const char* part) {
    const Array x(kBFloat16, Arrange({600, length}));
    const Array by_row(kFloat32, Arrange({600, 1}));
    const fuse::Function function = fuse::Record(3, body);
    const auto [graph, schedule] =
        ScheduleAsForGpu(function, {x.view(), by_row.view(), length});
    const fuse::Kernel kernel =
        Evaluate(schedule.launches.at(0).kernel, fuse::Bindings::Hints());
    const std::string source =
        fuse::KernelSource(kernel, fuse::LaunchConfig(kernel)).text;
    EXPECT_THAT(source, testing::HasSubstr(part));
    ASSERT_OK(fuse::Compile(source, 90)) << source;
  };
  compile(sums, 768, "RowColumnWalk");
  compile(sums, 1001, "RowColumnWalk");
  compile(picks, 100, "Index<");
  compile(picks, 20000, "RowWalk");
}

TEST_F(FusedCompilerTest, ALookupCanFailAnAssertion) {
  const Array table(kFloat32, Arrange({5, 8}));
  const Array ids(kInt64, Arrange({3}));
  const std::vector<std::string> sources = SourcesOf(
      [](absl::Span<const Expr> in) { return Embedding(in[0], in[1]) * 2; },
      {table.view(), ids.view()});
  const absl::StatusOr<fuse::Cubin> cubin = fuse::Compile(sources.at(0), 90);
  ASSERT_OK(cubin);
  for (const char* part : {"__assertfail", "is out of range"}) {
    EXPECT_NE(cubin->bytes.find(part), std::string::npos) << part;
  }
}

TEST_F(FusedCompilerTest, RebuildsWhatItsCacheHasLost) {
  const std::string source = NormSources(3, 768, 2).front();
  const fuse::Cubin first = *fuse::Compile(source, 90);
  EXPECT_FALSE(first.was_cached);
  const auto expect = [&](bool is_cached) {
    const absl::StatusOr<fuse::Cubin> again = fuse::Compile(source, 90);
    ASSERT_OK(again);
    EXPECT_EQ(again->was_cached, is_cached);
    EXPECT_EQ(again->bytes.size(), first.bytes.size());
  };
  expect(true);
  const fs::path file = *fs::directory_iterator(cache_ / "gemops/kernels");
  for (const uintmax_t size : {fs::file_size(file) - 1, uintmax_t{3}}) {
    fs::resize_file(file, size);
    expect(false);
    expect(true);
  }
  // Nothing can be made under a plain file.
  fs::remove_all(cache_);
  std::ofstream(cache_) << "in the way";
  expect(false);
  EXPECT_FALSE(fuse::Compile(source, 80)->bytes == first.bytes);
}

}  // namespace
}  // namespace gemops::test
