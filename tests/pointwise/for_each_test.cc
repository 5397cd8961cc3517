#include <vector>

#include "gemops/ops/for_each.h"
#include "gemops/ops/transfer.h"
#include "gemops/pointwise/blends.h"
#include "gemops/shape/copy.h"
#include "tests/pointwise/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

absl::Status CopyOfOperand(const Stream& stream, const Operand& a,
                           const Output& out) {
  return CopyInto(stream, *a.view(), out);
}

class ForEachTest : public OpTest {
 protected:
  // Empty, tiny, misaligned, long and strided, and more than one launch takes.
  std::vector<Array> List(DType dtype) {
    std::vector<Array> arrays;
    for (int64_t i = 0; i < 300; ++i) {
      const Dims sizes = {i % 50 == 7 ? 40000 + i : i % 23, 1 + i % 3};
      arrays.push_back(random_.Data(
          i % 41 == 5 ? kFloat64 : dtype,
          Arrange(sizes,
                  i % 4 > 0 ? kRowMajor : random_.Pick(kAllArrangements)),
          Mix::kOrdinary));
    }
    return arrays;
  }

  StagedCall Stage(const std::vector<Array>& inputs,
                   const std::vector<Array>& outputs = {}) const {
    Call call;
    call.inputs = inputs;
    return {stream(), call, outputs};
  }

  // Each result has the bits that the call gives alone.
  void ExpectAsAlone(size_t count, CallAt call) const {
    const Tensors results = ForEach(stream(), count, call);
    ASSERT_OK(results);
    for (size_t i = 0; i < count; ++i) {
      const auto alone = internal::IntoNew(
          stream(), [&](const Output& out) { return call(i, out); });
      const Tensor right = ToHost(stream(), alone.value()).value();
      ASSERT_OK(reference::Check(reference::Same(right),
                                 ToHost(stream(), (*results)[i]).value()))
          << i;
    }
  }

  Generator random_{1};
};
GEMOPS_ON_ALL_BACKENDS(ForEachTest);

TEST_P(ForEachTest, EqualsTheSingleOp) {
  for (const DType dtype : {kFloat32, kBFloat16, kInt16, kInt64}) {
    const StagedCall a = Stage(List(dtype));
    const StagedCall b = Stage(List(dtype));
    const StagedCall single = Stage({ZeroDim(kFloat32, 0.3)});
    const auto& x = a.inputs();
    const auto& y = b.inputs();
    ExpectAsAlone(x.size(), [&](size_t i, const Output& out) {
      return AddcmulInto(stream(), x[i], y[i], x[i], i, out);
    });
    ExpectAsAlone(x.size(), [&](size_t i, const Output& out) {
      return MulInto(stream(), x[i], i % 5, out);
    });
    ExpectAsAlone(x.size(), [&](size_t i, const Output& out) {
      return DivInto(stream(), x[i], single.inputs()[0], out);
    });
    ExpectAsAlone(x.size(), [&](size_t i, const Output& out) {
      return (i % 2 == 0 ? ExpInto : CopyOfOperand)(stream(), y[i], out);
    });
  }
}

TEST_P(ForEachTest, InPlace) {
  const std::vector<Array> arrays = List(kFloat32);
  const StagedCall staged = Stage(arrays, arrays);
  ASSERT_OK(
      ForEachInto(stream(), staged.outputs(), [&](size_t i, const Output& out) {
        return SubInto(stream(), staged.inputs()[i], i, out);
      }));
  const std::vector<Array> results = staged.Download();
  for (size_t i = 0; i < arrays.size(); ++i) {
    ASSERT_OK(reference::Check(
        reference::Binary(*reference::FindBinary("sub"), arrays[i].view(), i),
        results[i].view()));
  }
}

TEST_P(ForEachTest, NothingRunsIfACallIsRefused) {
  const std::vector arrays = {Ones({4}), Ones({5}), Full(kBool, {2}, true)};
  const StagedCall staged = Stage(arrays, arrays);
  EXPECT_TRUE(Fails(ForEachInto(stream(), staged.outputs(),
                                [&](size_t i, const Output& out) {
                                  return NegInto(stream(), staged.inputs()[i],
                                                 out);
                                }),
                    kUnimplemented, {"call 2", "bool"}));
  EXPECT_OK(staged.VerifyUntouched());
}

TEST_P(ForEachTest, RefusesCallsThatDependOnEachOther) {
  for (const int64_t length : {1, 100}) {
    const std::vector arrays = {Ones({length}), Ones({length})};
    const StagedCall staged = Stage(arrays, arrays);
    EXPECT_TRUE(Fails(ForEachInto(stream(), staged.outputs(),
                                  [&](size_t i, const Output& out) {
                                    return NegInto(stream(),
                                                   staged.inputs()[1 - i], out);
                                  }),
                      kInvalidArgument, {"overlap"}));
    EXPECT_OK(staged.VerifyUntouched());
  }
}

}  // namespace
}  // namespace gemops::test
