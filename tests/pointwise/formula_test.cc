// Runs each op that has a formula in tests/reference/formulas.cc against it.

#include <cmath>
#include <string_view>
#include <vector>

#include "tests/pointwise/calls.h"
#include "tests/reference/formulas.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

struct Row {
  std::string_view name;
  const Op* op;
  const reference::Formula* formula;

  friend std::ostream& operator<<(std::ostream& stream, const Row& row) {
    return stream << row.name;
  }
};

std::vector<Row> AllRows() {
  std::vector<Row> rows;
  for (const Op* op : AllOps()) {
    if (const auto* formula = reference::FindFormula(op->name)) {
      rows.push_back({op->name, op, formula});
    }
  }
  return rows;
}

class FormulaTest : public TableTest<Row> {
 protected:
  std::vector<DType> DTypes() const {
    const OpFacts& facts = row().op->facts;
    std::vector<DType> dtypes;
    for (const DType dtype : kAllDTypes) {
      if (facts.dtypes.Has(dtype) || facts.ints_become_floats) {
        dtypes.push_back(dtype);
      }
    }
    return dtypes;
  }

  Array Data(DType dtype, const Layout& layout) {
    if (!row().formula->ordinary) {
      return random_.Data(dtype, layout, Mix::kWild);
    }
    if (!IsFloating(dtype)) return random_.Data(dtype, layout, Mix::kOrdinary);
    // Most of what an activation does lies near 0.
    const Array array(dtype, layout);
    array.Fill([&](int64_t) -> Number {
      return std::ldexp(static_cast<double>(random_.Bits()) * 0x1p-63 - 1,
                        random_.Between(-3, 5));
    });
    return array;
  }

  Call CallOn(const std::vector<Array>& arrays, bool defaults = false) {
    return PlainCallOf(
        *row().op, arrays,
        random_.Data(kBool, Arrange(arrays[0].sizes()), Mix::kSmall), defaults);
  }

  Generator random_{1};
};
GEMOPS_FOR_ROWS(, FormulaTest, testing::ValuesIn(AllRows()));

TEST_P(FormulaTest, DenseAndMisaligned) {
  for (const DType dtype : DTypes()) {
    for (const int64_t length : {1, 7, 67, IsFloating(dtype) ? 3001 : 515}) {
      const Layout layout = Arrange({length}, {.offset = length % 3});
      const std::vector arrays = {Data(dtype, layout), Data(dtype, layout),
                                  Data(dtype, layout)};
      ExpectMatch(CallOn(arrays, /*defaults=*/false));
      ExpectMatch(CallOn(arrays, /*defaults=*/true));
    }
  }
}

TEST_P(FormulaTest, EveryPairOfSpecialValues) {
  if (row().formula->ordinary) {
    GTEST_SKIP() << "the binding's tests have PyTorch's";
  }
  for (const DType dtype : DTypes()) {
    std::vector<Number> values = SpecialValues(dtype);
    values.insert(values.end(), {2, 3, 7, 8, 31, 32, 63, 64});
    const int64_t count = std::ssize(values);
    const Array a = Tiled(dtype, {count, count}, values);
    ExpectMatch(CallOn({a, a.Alias({{count, count}, {1, count}})}));
  }
}

TEST_P(FormulaTest, Broadcasts) {
  for (const DType dtype : DTypes()) {
    for (const Dims& sizes : {Dims{9, 32}, Dims{52, 3}, Dims{13, 17}}) {
      ExpectMatch(CallOn({Data(dtype, Arrange(sizes)),
                          Data(dtype, Arrange({sizes[0], 1})),
                          Data(dtype, Arrange({sizes[1]}))}));
    }
  }
}

TEST_P(FormulaTest, InPlaceAndTransposed) {
  for (const DType dtype : DTypes()) {
    const Array a = Data(dtype, Arrange({14, 19}));
    const Call call = CallOn({a, Data(dtype, Arrange({14, 19}, kTransposed))});
    ExpectNewMatch(call);
    if (call.Expect()[0].dtype == dtype) ExpectMatch(call, {a});
  }
}

}  // namespace
}  // namespace gemops::test
