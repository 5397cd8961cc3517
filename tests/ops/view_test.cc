#include "gemops/ops/view.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/array.h"
#include "tests/support/status_checks.h"

namespace gemops::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

class ViewTest : public testing::Test {
 protected:
  // "sizes strides +offset", or the error.
  std::string Shape(const absl::StatusOr<View>& view) const {
    if (!view.ok()) return view.status().ToString();
    return absl::StrCat(Format(view->sizes()), " ", Format(view->strides()),
                        " +", view->data<float>() - data_);
  }

  float data_[24] = {};
  const View box_ = View(data_, {2, 3, 4});
};

TEST_F(ViewTest, DescribesItsMemory) {
  EXPECT_EQ(Shape(box_), "[2, 3, 4] [12, 4, 1] +0");
  EXPECT_EQ(box_.dtype(), kFloat32);
  EXPECT_EQ(box_.device(), Device::Cpu());
  EXPECT_EQ(box_.rank(), 3);
  EXPECT_EQ(box_.numel(), 24);
  EXPECT_EQ(box_.data<int32_t>(), nullptr);
  EXPECT_EQ(View(data_, DimSpan()).numel(), 1);
  EXPECT_EQ(View(data_, {3, 0}).numel(), 0);
}

TEST_F(ViewTest, KnowsItsSpanAndOrder) {
  const auto facts = [](const absl::StatusOr<View>& view) {
    return std::pair(view.value().byte_span(), view.value().is_row_major());
  };
  EXPECT_THAT(facts(box_), Pair(96, true));
  EXPECT_THAT(facts(box_.Transpose(0, 1)), Pair(96, false));
  EXPECT_THAT(facts(box_.Slice(0, 1, 2)), Pair(48, true));
  EXPECT_THAT(facts(box_.Slice(2, 0, 2)), Pair(88, false));
  EXPECT_THAT(facts(box_.Expand({2, 2, 3, 4})), Pair(96, false));
  EXPECT_THAT(facts(View(data_, {1, 4}, {99, 1})), Pair(16, true));
  EXPECT_THAT(facts(View(data_, {3, 0}, {1, 7})), Pair(0, true));
  EXPECT_THAT(facts(View(data_, DimSpan())), Pair(4, true));
}

TEST_F(ViewTest, CopiesOutliveTheirSourceAtAnyRank) {
  for (int rank = 1; rank <= 64; ++rank) {
    Dims sizes(rank, 1);
    sizes.front() = 24;
    std::optional<View> source(std::in_place, data_, sizes);
    const std::string shape = Shape(*source);
    View copy = box_;
    copy = *source;
    source.emplace(data_, Dims(rank, 0));
    EXPECT_EQ(Shape(copy), shape);
    EXPECT_EQ(copy.sizes(), DimSpan(sizes));
    EXPECT_EQ(copy.numel(), 24);
  }
}

TEST_F(ViewTest, SlicesAsPythonDoes) {
  EXPECT_EQ(Shape(box_.Slice(1, 1, 3)), "[2, 2, 4] [12, 4, 1] +4");
  EXPECT_EQ(Shape(box_.Slice(-1, 1, 4, 2)), "[2, 3, 2] [12, 4, 2] +1");
  EXPECT_EQ(Shape(box_.Slice(2, 0, 4, 3)), "[2, 3, 2] [12, 4, 3] +0");
  EXPECT_EQ(Shape(box_.Slice(2, -3, -1)), "[2, 3, 2] [12, 4, 1] +1");
  EXPECT_EQ(Shape(box_.Slice(2, -kMax - 1, kMax)), Shape(box_));
  EXPECT_EQ(box_.Slice(2, 3, 1).value().numel(), 0);
  EXPECT_EQ(box_.Slice(0, 0, kMax, kMax).value().numel(), 12);
  EXPECT_TRUE(Fails(box_.Slice(3, 0, 1), kOutOfRange, {"3"}));
  EXPECT_TRUE(Fails(box_.Slice(0, 0, 1, 0), kInvalidArgument, {"step"}));
  EXPECT_TRUE(Fails(box_.Slice(0, 0, 1, -1), kInvalidArgument, {"step"}));
}

TEST_F(ViewTest, TransposesAndPermutes) {
  EXPECT_EQ(Shape(box_.Transpose(0, -1)), "[4, 3, 2] [1, 4, 12] +0");
  EXPECT_EQ(Shape(box_.Transpose(1, 1)), Shape(box_));
  EXPECT_EQ(Shape(box_.Permute({-1, 0, 1})), "[4, 2, 3] [1, 12, 4] +0");
  EXPECT_TRUE(Fails(box_.Transpose(0, -4), kOutOfRange, {"-4"}));
  EXPECT_TRUE(Fails(box_.Permute({0, 1, 3}), kOutOfRange, {"3"}));
  EXPECT_TRUE(Fails(box_.Permute({0, 1}), kInvalidArgument));
  EXPECT_TRUE(Fails(box_.Permute({0, 2, -1}), kInvalidArgument));
}

TEST_F(ViewTest, Expands) {
  const View column(data_, {3, 1});
  EXPECT_EQ(Shape(column.Expand({2, -1, 5})), "[2, 3, 5] [0, 1, 0] +0");
  EXPECT_EQ(column.Expand({3, 0}).value().numel(), 0);
  for (const Dims& sizes :
       {Dims{4, 1}, Dims{3}, Dims{-1, 3, 1}, Dims{3, -2}, Dims{3, kMax}}) {
    EXPECT_TRUE(Fails(column.Expand(sizes), kInvalidArgument)) << Format(sizes);
  }
}

TEST_F(ViewTest, ReshapesWithoutCopying) {
  EXPECT_EQ(Shape(box_.Reshape({4, -1})), "[4, 6] [6, 1] +0");
  EXPECT_EQ(Shape(View(data_, {1, 1}).Reshape({})), "[] [] +0");
  EXPECT_EQ(View(data_, {0, 3}).Reshape({3, 0, 5}).value().rank(), 3);
  const View halves = box_.Slice(2, 0, 2).value();
  EXPECT_EQ(Shape(halves.Reshape({6, 2})), "[6, 2] [4, 1] +0");
  EXPECT_EQ(Shape(View(data_, {4, 6}, {1, 4}).Reshape({2, 2, 6})),
            "[2, 2, 6] [2, 1, 4] +0");
  EXPECT_TRUE(Fails(halves.Reshape({12}), kInvalidArgument));
  for (const Dims& sizes : {Dims{25}, Dims{5, -1}, Dims{-1, -1}, Dims{0, -1},
                            Dims{-2, -12}, Dims{kMax, kMax, 24}}) {
    EXPECT_TRUE(Fails(box_.Reshape(sizes), kInvalidArgument)) << Format(sizes);
  }
}

TEST_F(ViewTest, ErrorsNameTheOperation) {
  for (const View& view : {box_, View(data_, {-1})}) {
    EXPECT_THAT(Shape(view.Slice(3, 0, 1)), HasSubstr(": slice: "));
    EXPECT_THAT(Shape(view.Transpose(3, 0)), HasSubstr(": transpose: "));
    EXPECT_THAT(Shape(view.Permute({0, 1, 3})), HasSubstr(": permute: "));
    EXPECT_THAT(Shape(view.Expand({kMax, 2, 3, 4})), HasSubstr(": expand: "));
    EXPECT_THAT(Shape(view.Reshape({5})), HasSubstr(": reshape: "));
  }
}

TEST_F(ViewTest, DerivedViewsStayMutable) {
  const MutableView derived = MutableView(data_, {24})
                                  .Reshape({2, 3, 4})
                                  ->Permute({2, 1, 0})
                                  ->Transpose(0, 1)
                                  ->Slice(0, 2, 3)
                                  .value();
  *derived.data<float>() = 7;
  EXPECT_EQ(data_[8], 7);
}

TEST_F(ViewTest, FlipRunsBackwardOverTheSameMemory) {
  EXPECT_EQ(Shape(box_.Flip(1)), "[2, 3, 4] [12, -4, 1] +8");
  const View flipped = box_.Flip(0)->Flip(-1).value();
  EXPECT_EQ(flipped.lowest(), box_.data());
  EXPECT_EQ(flipped.byte_span(), box_.byte_span());
  EXPECT_EQ(Shape(flipped.Slice(2, 1, 4, 2)), "[2, 3, 2] [-12, 4, -2] +14");
  EXPECT_TRUE(Fails(box_.Flip(3), kOutOfRange, {"flip"}));
}

TEST_F(ViewTest, ValidateAcceptsEdgeCases) {
  EXPECT_OK(box_.Validate());
  EXPECT_OK(View(nullptr, kFloat32, {2, 0}).Validate());
  EXPECT_OK(View(data_, Dims(64, 1)).Validate());
  EXPECT_OK(View(data_, {Pow2(40)}, {0}).Validate());
}

TEST_F(ViewTest, ValidateRefusesImpossibleViews) {
  const std::vector<View> views = {
      View(data_, Dims(65, 1)),
      View(data_, {2, -1}),
      View(data_, {2}, {-Pow2(55)}),
      View(data_, {2, 3}, {1}),
      View(data_, {Pow2(32), Pow2(32)}),
      View(data_, {Pow2(32), Pow2(32)}, {0, 0}),
      View(data_, {2}, {Pow2(62)}),
      View(nullptr, kFloat32, {1}),
      View(reinterpret_cast<const char*>(data_) + 2, kFloat32, {1}),
  };
  for (const View& view : views) {
    SCOPED_TRACE(Format(view.sizes()) + Format(view.strides()));
    EXPECT_TRUE(Fails(view.Validate(), kInvalidArgument));
    EXPECT_TRUE(Fails(view.Transpose(0, 0), kInvalidArgument));
    EXPECT_FALSE(view.ToString().empty());
  }
}

TEST(PrintTest, ShowsDTypeSizesAndValues) {
  const Array matrix = Values(kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6.5});
  const std::string text = matrix.view().ToString();
  EXPECT_THAT(text, StartsWith("float32[2, 3]"));
  EXPECT_THAT(text, ContainsRegex("1, +2, +3.*4, +5, +6.5"));
  EXPECT_THAT(matrix.view().Transpose(0, 1)->ToString(),
              ContainsRegex("1, +4"));
  EXPECT_EQ(absl::StrCat(View(matrix.view())), text);
  std::ostringstream stream;
  stream << matrix.view();
  EXPECT_EQ(stream.str(), text);
}

TEST(PrintTest, ShowsEachDTypeAsNumbers) {
  EXPECT_THAT(ZeroDim(kInt8, -65).view().ToString(), HasSubstr("-65"));
  EXPECT_THAT(ZeroDim(kInt64, kMax).view().ToString(),
              HasSubstr("9223372036854775807"));
  EXPECT_THAT(ZeroDim(kBool, true).view().ToString(), ContainsRegex("[Tt]rue"));
  for (const DType dtype : kFloats) {
    EXPECT_THAT(Vector(dtype, {1.5, -kInf, kNaN}).view().ToString(),
                ContainsRegex("1.5.*-inf.*nan"));
  }
  EXPECT_THAT(Ones({2, 0}).view().ToString(), StartsWith("float32[2, 0]"));
}

TEST(PrintTest, ElidesLongDims) {
  const std::string text = Iota(kInt32, Arrange({300, 300})).view().ToString();
  EXPECT_THAT(text, HasSubstr("..."));
  EXPECT_THAT(text, HasSubstr("89999"));
  EXPECT_LT(text.size(), 2000U);
}

TEST(PrintTest, DoesNotReadAnAcceleratorsMemory) {
  const float value = 7.25;
  const std::string text = View(&value, {1}, Device::Accelerator()).ToString();
  EXPECT_THAT(text, HasSubstr(Device::Accelerator().ToString()));
  EXPECT_THAT(text, Not(HasSubstr("7.25")));
}

}  // namespace
}  // namespace gemops::test
