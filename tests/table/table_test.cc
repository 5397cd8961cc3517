// The op table, and that the tests cover all of it.

#include "gemops/table/table.h"

#include <algorithm>
#include <string>
#include <vector>

#include "tests/reference/by_row.h"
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

std::vector<Row> AllRows() {
  std::vector<Row> rows;
  for (const Op* op : AllOps()) {
    rows.push_back({absl::StrCat(op->name, op->outputs), op});
  }
  return rows;
}

class RowTest : public TableTest<Row> {
 protected:
  // A call on `x`, with a value for every parameter or only those that need
  // one.
  Call CallOn(const Array& x, bool with_defaults) const {
    const Op& op = *row().op;
    const auto bind = [&op, with_defaults](Views in) {
      static constexpr int64_t kColumns = 1;
      std::vector<gemops::Argument> arguments;
      for (const auto& [name, type, has_default] : op.parameters()) {
        using enum Parameter::Type;
        gemops::Argument& argument = arguments.emplace_back();
        if (has_default && with_defaults) continue;
        if (type == kTensor || type == kOperand) argument = Operand(in[0]);
        if (type == kCondition) argument = Operand(in[2]);
        if (type == kNumber) argument = Operand(2);
        if (type == kTensors) argument = ViewList(in.first(2));
        if (type == kDim || type == kDims) argument = DimSpan(&kColumns, 1);
        if (type == kFlag) argument = true;
        if (type == kDType) argument = kFloat64;
        if (type == kWord) argument = std::string_view("floor");
      }
      return arguments;
    };
    Call call;
    call.op = op.name;
    call.inputs = {x, x, Tiled(kBool, x.sizes(), {true, false})};
    call.output_count = static_cast<int>(op.outputs);
    call.into = [&op, bind](const Stream& stream, Views in, Outputs out) {
      return op.run(stream, bind(in).data(), out.data());
    };
    call.reference = [&op, bind](Views in, std::optional<DType> out) {
      return reference::ExpectedOf(op, bind(in).data(), out);
    };
    return call;
  }
};
GEMOPS_FOR_ROWS(, RowTest, testing::ValuesIn(AllRows()));

TEST_P(RowTest, RunsAsTheReferenceDoes) {
  const Array x = Generator(1).Data(kFloat32, Arrange({5, 7}), Mix::kOrdinary);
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
    std::vector<Tensor> results;
    results.reserve(call.output_count);
    const auto allocate =
        [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
      return results.emplace_back(Tensor::Empty(stream(), spec).value());
    };
    const std::vector<Output> outputs(call.output_count, allocate);
    EXPECT_EQ(call.into(stream(), staged.inputs(), outputs).ok(),
              facts.dtypes.Has(dtype) || facts.ints_become_floats)
        << dtype;
  }
}

TEST(OpTableTest, EachOpWithAnInputHasASample) {
  for (const Op* op : AllOps()) {
    if (op->name == "fill" || op->name == "floor_divide") continue;
    EXPECT_TRUE(std::ranges::any_of(Samples(), [&](const Sample& sample) {
      return sample.call(Ones({2, 2})).op == op->name;
    })) << op->name;
  }
}

TEST(OpTableTest, FindsARowByItsOutputs) {
  EXPECT_EQ(FindOp("max")->parameters().size(), 1U);
  EXPECT_EQ(FindOp("max", 2)->parameters()[1].name, "dim");
  EXPECT_EQ(FindOp("sum", 2), nullptr);
}

}  // namespace
}  // namespace gemops::test
