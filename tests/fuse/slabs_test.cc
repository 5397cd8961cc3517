// Running groups step by step and slab by slab, as a GPU's first tier does, but
// on the CPU.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "gemops/fuse/kernel/stepwise.h"
#include "gemops/ops/layout.h"
#include "tests/fuse/peak_allocator.h"
#include "tests/fuse/plan_of.h"
#include "tests/fuse/random_graph.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Traversal;

using Body = absl::FunctionRef<Expr(absl::Span<const Expr>)>;

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
constexpr int64_t kUsualBudget = -1;

// A total that changes if an element is lost, moved or put in another piece.
template <class T>
void ReduceInOrder(const fuse::Kernel& kernel,
                   const fuse::DenseReduction& slab) {
  const bool by_rows = kernel.traversal == Traversal::kRows;
  const int64_t kept = by_rows ? slab.outer : slab.inner;
  const int64_t length = by_rows ? slab.inner : slab.outer;
  const auto* elements = reinterpret_cast<const T*>(slab.elements);
  auto* totals = reinterpret_cast<T*>(slab.totals);
  for (int64_t first = 0; first < length; first += kernel.piece) {
    const int64_t end = std::min(first + kernel.piece, length);
    for (int64_t k = 0; k < kept; ++k) {
      T total = 0;
      for (int64_t i = first; i < end; ++i) {
        total += elements[by_rows ? k * length + i : i * kept + k];
      }
      *totals++ = total;
    }
  }
}

struct Outcome {
  bool is_ok = true;
  std::vector<std::vector<std::byte>> nodes;
  int64_t peak_bytes = 0;
  int reductions = 0;
};

// Runs a function's groups. What the ops that run whole would write stays zero.
Outcome RunGroups(Body body, absl::Span<const Operand> inputs, int64_t budget) {
  const fuse::Function function = fuse::Record(inputs.size(), body);
  const auto plan = PlanOf(function, inputs);
  const fuse::Graph& graph = plan->graph;
  const fuse::Bindings hints = fuse::Bindings::Hints();
  Outcome outcome;
  outcome.nodes.resize(graph.nodes.size());
  std::vector<std::byte*> buffers(graph.nodes.size());
  for (const int i : plan->inputs) {
    const int input = graph.nodes[i].As<fuse::InputNode>()->index;
    const void* data = inputs[input].view()->data();
    buffers[i] = static_cast<std::byte*>(const_cast<void*>(data)) -
                 reinterpret_cast<uintptr_t>(data) % fuse::kAlignment;
  }
  PeakAllocator allocator(Stream().allocator());
  const Stream stream =
      Stream::Create(Device::Cpu(), {.allocator = &allocator}).value();
  for (const fuse::ScheduledLaunch& launch : plan->schedule.launches) {
    for (const int node : launch.writes) {
      const TensorSpec spec = SpecOf(Evaluate(graph.nodes[node].result, hints));
      outcome.nodes[node].resize(CountOf(spec.sizes) * SizeOf(spec.dtype));
      buffers[node] = outcome.nodes[node].data();
    }
    if (!launch.is_fused()) continue;
    const fuse::Kernel kernel = Evaluate(launch.kernel, hints);
    const auto reduce = [&](const fuse::DenseReduction& slab) {
      ++outcome.reductions;
      // A GPU reads vectors whenever the kernel's innermost axis has them.
      EXPECT_TRUE(kernel.sizes[0] % 4 != 0 || slab.inner % 4 == 0);
      if (slab.dtype == kFloat32) ReduceInOrder<float>(kernel, slab);
      if (slab.dtype == kFloat64) ReduceInOrder<double>(kernel, slab);
      if (slab.dtype == kInt64) ReduceInOrder<uint64_t>(kernel, slab);
      return absl::OkStatus();
    };
    const fuse::ReductionLauncher launch_reduction = reduce;
    const fuse::Stepwise steps(
        kernel, budget == kUsualBudget ? ScratchBudget(kernel) : budget);
    outcome.is_ok &= steps.Run(stream, buffers, &launch_reduction).ok();
  }
  outcome.peak_bytes = allocator.peak_bytes();
  return outcome;
}

Array Noise(DimSpan sizes) {
  return Generator(CountOf(sizes))
      .Data(kFloat32, Arrange(sizes), Mix::kOrdinary);
}

TEST(FusedSlabsTest, ReductionsOfEveryShapeKeepTheirBitsAndTheirBudget) {
  struct Case {
    Dims sizes;
    Dims dims;
  };
  const Case cases[] = {
      {{7, 90, 100}, {2}},      // Whole rows.
      {{40, 7, 100}, {1, 2}},   // Rows of two axes.
      {{3, 9, 10001}, {1, 2}},  // Rows in pieces, which end within an axis.
      {{9, 5, 8000}, {1, 2}},   // Several rows in pieces.
      {{11, 13, 700}, {}},      // One such row, of three axes.
      {{900, 3, 20}, {0}},      // Columns.
      {{31, 43, 50}, {0, 1}},   // Columns whose pieces end within an axis.
      {{260, 3, 204}, {0}},     // Too many columns for one piece of them all.
      {{5, 300, 68}, {1}},      // Columns on both sides of the reduced axis.
  };
  for (const auto& [sizes, dims] : cases) {
    SCOPED_TRACE(DimsToString(sizes));
    const auto body = [&](absl::Span<const Expr> in) {
      const Expr over = Apply("list", {dims.begin(), dims.end()});
      const Expr product = (in[0] + 1) * (in[1] - 2);
      return Expr{Sum(product, over), Sum(product * product, over), product};
    };
    // Broadcasting along the middle keeps the axes from merging.
    const Array x = Noise(sizes);
    const Array y = Noise({sizes[0], 1, sizes[2]});
    const Operand inputs[] = {x.view(), y.view()};
    const Outcome whole = RunGroups(body, inputs, kNoLimit);
    ASSERT_TRUE(whole.is_ok);
    for (const int64_t budget : {1, 450'000, 1'500'000}) {
      SCOPED_TRACE(budget);
      const Outcome cut = RunGroups(body, inputs, budget);
      EXPECT_TRUE(cut.is_ok && cut.nodes == whole.nodes);
      if (budget == 1) {
        EXPECT_GT(cut.reductions, whole.reductions);
      } else {
        EXPECT_LE(cut.peak_bytes, budget);
      }
    }
  }
}

TEST(FusedSlabsTest, RandomGraphsKeepTheirBits) {
  int cut_graphs = 0;
  for (int seed = 0; seed < GraphCount(300); ++seed) {
    const RandomGraph graph(Stream(), seed);
    const auto body = [&](absl::Span<const Expr> in) { return graph.Body(in); };
    const Outcome whole = RunGroups(body, graph.Inputs(), kNoLimit);
    if (!whole.is_ok) continue;
    const Outcome cut =
        RunGroups(body, graph.Inputs(), whole.peak_bytes / (2 + seed % 5));
    ASSERT_TRUE(cut.is_ok && cut.nodes == whole.nodes) << "seed " << seed;
    cut_graphs += cut.peak_bytes < whole.peak_bytes;
  }
  EXPECT_GT(cut_graphs, 50);
}

Expr Shares(absl::Span<const Expr> in) { return Softmax(in[0] * 0.5, -1); }

TEST(FusedSlabsTest, LargeWorkHoldsASixteenthOfItsOperandsInFewSlabs) {
  const Tensor x = *Tensor::Empty(Stream(), kFloat32, {4096, 4096});
  std::fill_n(x.data<float>(), x.numel(), 1);
  const Outcome outcome = RunGroups(Shares, {x}, kUsualBudget);
  EXPECT_TRUE(outcome.is_ok);
  EXPECT_LE(outcome.peak_bytes, 2 * x.numel() * SizeOf(kFloat32) / 16);
  EXPECT_LE(outcome.reductions, 2 * 20) << "each slab has two";
}

TEST(FusedSlabsTest, SmallWorkIsOneSlab) {
  EXPECT_EQ(
      RunGroups(Shares, {Noise({256, 1024}).view()}, kUsualBudget).reductions,
      2);
}

}  // namespace
}  // namespace gemops::test
