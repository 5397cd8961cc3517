// Embedding, IndexSelect, Gather and Index.

#include <algorithm>
#include <vector>

#include "tests/index/calls.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class GatherTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(GatherTest);

TEST_P(GatherTest, Literals) {
  const Array x = Iota(kInt16, Arrange({3, 2}));
  const Array pair = Vector(kInt32, {2, 0});
  ExpectResult(EmbeddingOf(x, Values(kInt64, {2, 1}, {2, 0})),
               Values(kInt16, {2, 1, 2}, {4, 5, 0, 1}));
  ExpectResult(IndexSelectOf(x, -1, Vector(kInt64, {1})),
               Values(kInt16, {3, 1}, {1, 3, 5}));
  ExpectResult(GatherOf(x, 0, Values(kInt64, {1, 2}, {2, 1})),
               Values(kInt16, {1, 2}, {4, 3}));
  ExpectResult(IndexOf(x, {pair, Vector(kInt64, {-1, 0})}),
               Vector(kInt16, {5, 0}));
}

TEST_P(GatherTest, IndicesThatStandApartComeFirst) {
  const Array x = Iota(kInt32, Arrange({2, 3, 2, 2}));
  const Array one = Vector(kInt64, {1});
  ExpectResult(IndexOf(x, {one, one}, {1, 2}),
               Values(kInt32, {2, 1, 2}, {6, 7, 18, 19}));
  ExpectResult(IndexOf(x, {one, one}, {1, 3}),
               Values(kInt32, {1, 2, 2}, {5, 7, 17, 19}));
}

TEST_P(GatherTest, Refusals) {
  const Array x = Ones({2, 3});
  const Array first = Vector(kInt64, {0});
  ExpectError(EmbeddingOf(Ones({3}), first), kInvalidArgument, {"no matrix"});
  ExpectError(EmbeddingOf(x, Ones({1})), kInvalidArgument, {"float32"});
  ExpectError(IndexSelectOf(x, 2, first), kOutOfRange);
  ExpectError(IndexSelectOf(x, 0, Full(kInt64, {1, 1}, 0)), kOutOfRange,
              {"no vector"});
  ExpectError(GatherOf(x, 1, Full(kInt64, {3, 1}, 0)), kInvalidArgument,
              {"[3, 1]", "[2, 3]"});
  ExpectError(IndexOf(x, {first, first, first}), kOutOfRange, {"3 indices"});
  ExpectError(IndexOf(x, {first, first}, {1, 0}), kInvalidArgument, {"ascend"});
  ExpectError(IndexOf(x, {Full(kInt64, {2}, 0), Full(kInt64, {3}, 0)}),
              kOutOfRange, {"broadcast"});
  const Array index = Full(kInt64, {2, 3}, 0);
  ExpectRefused(GatherOf(index.Clone(), 0, index), {index}, {"overlap"});
}

TEST_P(GatherTest, AnyLayout) {
  for (int seed = 0; seed < 250; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const int rank = static_cast<int>(random.Between(1, 4));
    Dims sizes = random.Sizes(rank, 1500);
    const int64_t dim = random.Between(0, rank - 1);
    const int64_t size = sizes[dim] = std::max<int64_t>(sizes[dim], 1);
    const Array x = random.Data(kAllDTypes[seed % kAllDTypes.size()],
                                random.InputLayout(sizes), Mix::kWild);
    const auto positions = [&](DimSpan own, int64_t end, int64_t least = 0) {
      return Positions(random, random.InputLayout(own), end,
                       random.OneIn(3) ? kInt32 : kInt64, least);
    };
    const int64_t count = random.Between(0, 9);
    Dims smaller = sizes;
    for (int64_t& each : smaller) each -= each > 1 && random.OneIn(3) ? 1 : 0;
    smaller[dim] = random.Between(0, 2 * size);
    std::vector<Call> calls = {
        IndexSelectOf(x, dim - rank, positions({count}, size)),
        GatherOf(x, dim, positions(smaller, size)),
        IndexOf(x, {positions({2, count}, size, -size)}, {dim})};
    if (rank == 2 && sizes[0] > 0) {
      calls.push_back(EmbeddingOf(x, positions({count, 2}, sizes[0])));
    }
    if (dim > 0 && sizes[0] > 0) {
      calls.push_back(IndexOf(x,
                              {positions({3, 1}, sizes[0], -sizes[0]),
                               positions({count}, size, -size)},
                              {0, dim}));
    }
    for (const Call& call : calls) {
      ExpectMatch(call, random.Pick(kAllArrangements));
      ExpectNewMatch(call);
    }
  }
}

TEST_P(GatherTest, RowsOfEveryWidth) {
  Generator random(1);
  for (const int64_t width : EdgeLengths()) {
    const DType dtype = random.Pick(kAllDTypes);
    const Array x = random.Data(dtype, Arrange({3, width}), Mix::kOrdinary);
    ExpectMatch(EmbeddingOf(x, Positions(random, Arrange({5}), 3)));
    if (width == 0) continue;
    ExpectMatch(GatherOf(x, 1, Positions(random, Arrange({3, width}), width)));
  }
}

// Large enough to be written past the caches.
TEST_P(GatherTest, LargeResults) {
  Generator random(2);
  for (const int64_t width : {1, 24, 1000}) {
    const Array x = Iota(kFloat64, Arrange({1000, width}));
    const Call call =
        EmbeddingOf(x, Positions(random, Arrange({3000000 / width}), 1000));
    const StagedCall staged(stream(), call, call.BlankOutputs());
    ASSERT_OK(staged.Into(stream()));
    EXPECT_OK(reference::CheckSample(call.Expect()[0],
                                     staged.Download()[0].view(), 20000));
  }
}

}  // namespace
}  // namespace gemops::test
