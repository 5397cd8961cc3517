// The op table, and that the tests cover all of it.

#include "gemops/table/table.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

struct Row {
  std::string name;
  const Op* op;

  friend std::ostream& operator<<(std::ostream& stream, const Row& row) {
    return stream << row.name;
  }
};

// No plain arguments suit these, and each has a test file of its own.
constexpr std::string_view kApart[] = {
    "_foreach_max",
    "_foreach_norm",
    "_fused_adam_",
    "_fused_adamw_",
    "glu",
    "glu_backward",
    "log_sigmoid_forward",
    "_amp_foreach_non_finite_check_and_unscale_"};

std::vector<Row> AllRows() {
  std::vector<Row> rows;
  for (const Op* op : AllOps()) {
    const Family family = op->facts.family;
    if (std::ranges::count(kApart, op->name) > 0 || family == Family::kIndex ||
        family == Family::kNormalize || family == Family::kProduct ||
        family == Family::kScan || family == Family::kWindow) {
      continue;
    }
    rows.push_back({absl::StrCat(op->name, op->outputs), op});
  }
  return rows;
}

class RowTest : public TableTest<Row> {
 protected:
  Call CallOn(const Array& x, bool with_defaults) const {
    return PlainCallOf(*row().op, {x, x},
                       Tiled(kBool, x.sizes(), {true, false}), with_defaults);
  }
};
GEMOPS_FOR_ROWS(, RowTest, testing::ValuesIn(AllRows()));

TEST_P(RowTest, RunsAsTheReferenceDoes) {
  const bool takes_floats = row().op->facts.dtypes.Has(kFloat32);
  const Array x = Generator(1).Data(takes_floats ? kFloat32 : kInt32,
                                    Arrange({5, 7}), Mix::kOrdinary);
  if (row().op->name.starts_with("binary_cross_entropy")) {
    x.Fill([](int64_t i) { return static_cast<double>(i + 1) / 37; });
  }
  for (const bool with_defaults : {true, false}) {
    const Call call = CallOn(x, with_defaults);
    ASSERT_EQ(call.Expect().size(), row().op->outputs) << "it has no reference";
    ExpectMatch(call);
  }
}

TEST_P(RowTest, TakesTheDTypesThatItLists) {
  const OpFacts& facts = row().op->facts;
  // Without a mode, div is the one op whose operands choose its dtypes.
  const bool with_defaults = row().op->name != "div";
  for (const DType dtype : kAllDTypes) {
    const Call call = CallOn(Full(dtype, {2, 3}, 1), with_defaults);
    const StagedCall staged(stream(), call);
    const bool has_input = row().op->name != "arange";
    EXPECT_EQ(staged.Allocate(stream()).ok(),
              facts.dtypes.Has(dtype) || facts.ints_become_floats || !has_input)
        << dtype;
  }
}

// The arithmetic of pointwise ops differs, but their contract is their
// engine's.
TEST(OpTableTest, EachOtherOpWithAnInputHasASample) {
  for (const Op* op : AllOps()) {
    const Family family = op->facts.family;
    if ((family != Family::kReduce && family != Family::kShape) ||
        op->name == "fill" || op->name == "arange" || op->name.ends_with('_') ||
        op->name.starts_with("_foreach_")) {
      continue;
    }
    EXPECT_TRUE(std::ranges::any_of(Samples(), [&](const Sample& sample) {
      return op->name == sample.name ||
             op->name == sample.call(Ones({2, 2})).op;
    })) << op->name;
  }
}

TEST(OpTableTest, HasEachRowOnce) {
  std::set<std::pair<std::string_view, size_t>> seen;
  for (const Op* op : AllOps()) {
    EXPECT_TRUE(seen.emplace(op->name, op->outputs).second) << op->name;
  }
  // Members of one name in two families would hide one of these.
  EXPECT_NE(FindOp("constant_pad_nd"), nullptr);
  EXPECT_NE(FindOp("reflection_pad2d"), nullptr);
}

TEST(OpTableTest, FindsARowByItsOutputs) {
  EXPECT_EQ(FindOp("max")->parameters().size(), 1U);
  EXPECT_EQ(FindOp("max", 2)->parameters()[1].name, "dim");
  EXPECT_EQ(FindOp("sum", 2), nullptr);
}

}  // namespace
}  // namespace gemops::test
