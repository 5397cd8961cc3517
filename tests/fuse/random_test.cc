// Fused against unfused. GEMOPS_FUSED_GRAPHS sets the number of random graphs.

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <utility>

#include "gemops/table/table.h"
#include "tests/fuse/random_graph.h"
#include "tests/fuse/tiers.h"

namespace gemops::test {
namespace {

class FusedRandomTest : public TiersTest {
 protected:
  void ExpectAllAgree(const std::deque<RandomGraph>& graphs) const {
    OnEachTier([&] {
      for (size_t i = 0; i < graphs.size(); ++i) {
        ASSERT_OK(graphs[i].Check()) << "graph " << i;
      }
    });
  }
};
GEMOPS_ON_ALL_BACKENDS(FusedRandomTest);

TEST_P(FusedRandomTest, GraphsGiveTheBitsOfTheirOps) {
  constexpr int64_t kAtOnce = 200;
  const int64_t count = GraphCount(on_cpu() ? 1000 : kAtOnce);
  for (int64_t first = 0; first < count && !HasFailure(); first += kAtOnce) {
    SCOPED_TRACE(absl::StrCat("seeds from ", first));
    std::deque<RandomGraph> graphs;
    for (int64_t i = 0; i < kAtOnce; ++i) {
      graphs.emplace_back(stream(), first + i);
    }
    ExpectAllAgree(graphs);
  }
}

TEST_P(FusedRandomTest, EveryPointwiseOpIsAStep) {
  std::deque<RandomGraph> graphs;
  int turn = 0;
  for (const Op* op : AllOps()) {
    if (op->facts.family != Family::kPointwise) continue;
    const size_t before = graphs.size();
    // A GPU compiles a kernel for each.
    for (const DType dtype :
         on_cpu() ? std::vector(kAllDTypes.begin(), kAllDTypes.end())
                  : SomeDTypes(turn++)) {
      std::optional<RandomGraph> graph =
          RandomGraph::Around(stream(), *op, dtype);
      if (graph) graphs.push_back(*std::move(graph));
    }
    EXPECT_GT(graphs.size(), before) << op->name;
  }
  ExpectAllAgree(graphs);
}

}  // namespace
}  // namespace gemops::test
