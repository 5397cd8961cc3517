// An index out of range is reported, and reaches nothing outside a tensor.

#include <sys/mman.h>

#include <cstdint>
#include <deque>
#include <vector>

#include "gemops/fuse/fused.h"
#include "tests/hostile/fenced.h"
#include "tests/index/calls.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr int64_t kRows = 11;

Call FusedEmbeddingOf(const Array& x, const Array& index) {
  Call call = EmbeddingOf(x, index);
  call.into = [fused = fuse::Fuse([](const fuse::Expr& a, const fuse::Expr& i) {
                 return Embedding(a, i) * 1;
               })](const Stream& stream, Views in, Outputs out) {
    return fused.Into(stream, {in[0], in[1]}, out);
  };
  return call;
}

// Each op, with one bad index among the good ones of a table's rows.
std::vector<Call> CallsWith(int64_t bad, DType dtype, int64_t width,
                            Generator& random) {
  constexpr int64_t kCount = 70;
  const Array x = random.Data(dtype, Arrange({kRows, width}), Mix::kSmall);
  const Array source =
      random.Data(dtype, Arrange({kCount, width}), Mix::kSmall);
  const Array rows = Positions(random, Arrange({kCount}), kRows);
  const Array each = Positions(random, Arrange({kCount, width}), kRows);
  rows.Set({random.Between(0, kCount - 1)}, bad);
  each.Set({random.Between(0, kCount - 1), width - 1}, bad);
  const Array column = ZeroDim(kInt32, 0);
  std::vector<Call> calls = {
      EmbeddingOf(x, rows),
      FusedEmbeddingOf(x, rows),
      IndexSelectOf(x, 0, rows),
      GatherOf(x, 0, each),
      ScatterOf(x, 0, each, 1),
      ScatterAddOf(x, 0, each, source, Ordering::kNone),
      ScatterReduceOf(x, 0, each, source, Combine::kMax, false),
      ScatterReduceOf(x, 0, each, source, Combine::kMean),
      IndexAddOf(x, 0, rows, source),
      IndexAddOf(x, 0, rows, source, 1, Ordering::kNone),
      IndexCopyOf(x, 0, rows, source),
      EmbeddingBackwardOf(source, rows, kRows)};
  if (bad >= 0 || bad < -kRows) {
    calls.insert(
        calls.end(),
        {IndexOf(x, {rows}), IndexOf(x, {rows, column}),
         IndexFillOf(x, 0, rows, 1), IndexPutOf(x, {rows}, {}, source, true),
         IndexPutOf(x, {rows, column}, {}, ZeroDim(dtype, 1), false)});
  }
  return calls;
}

class BadIndexTest : public OpTest {
 protected:
  void CheckOnProtectedPages(const Call& call, int64_t bad) const {
    const Flush flush = bad < 0 ? Flush::kFirstByte : Flush::kLastByte;
    std::deque<Fenced> inputs;
    std::vector<View> views;
    views.reserve(call.inputs.size());
    for (const Array& input : call.inputs) {
      views.push_back(inputs.emplace_back(input, flush, PROT_READ).view());
    }
    Fenced out(call.BlankOutputs(kPadded)[0], flush, PROT_READ | PROT_WRITE);
    EXPECT_TRUE(Fails(call.into(stream(), views, {out.view()}), kOutOfRange,
                      {absl::StrCat("index ", bad), absl::StrCat(kRows)}));
    EXPECT_TRUE(out.WipeAndCheckGaps());
  }

  void CheckOnAccelerator(const Call& call) const {
    const StagedCall staged(stream(), call, call.BlankOutputs(kPadded));
    absl::Status status = staged.Into(stream());
    const bool ran = status.ok();
    status.Update(stream().Synchronize());
    EXPECT_TRUE(Fails(status, kOutOfRange, {"index"}));
    EXPECT_OK(ran ? staged.Verify() : staged.VerifyGaps());
  }
};
GEMOPS_ON_ALL_BACKENDS(BadIndexTest);

TEST_P(BadIndexTest, IsReportedAndReachesNothing) {
  Generator random(1);
  for (const int64_t bad : {kRows, int64_t{-1}, -kRows - 1, Pow2(32),
                            Pow2(62) + 1, INT64_MAX, INT64_MIN}) {
    for (const int64_t width : {1, 5, 64}) {
      for (const Call& call :
           CallsWith(bad, random.Pick(kFloats), width, random)) {
        SCOPED_TRACE(absl::StrCat(bad, " in ", call.ToString()));
        on_cpu() ? CheckOnProtectedPages(call, bad) : CheckOnAccelerator(call);
        if (HasFailure()) return;
      }
    }
  }
  ExpectResult(EmbeddingOf(Ones({1, 1}), Vector(kInt64, {0})), Ones({1, 1}));
}

TEST_P(BadIndexTest, LeavesATensorOnTheCpuAsItWas) {
  if (!on_cpu()) GTEST_SKIP() << "an accelerator makes the other writes";
  const Array x = Ones({2});
  const StagedCall staged(
      stream(), IndexAddOf(x, 0, Vector(kInt64, {0, 2}), Ones({2})), {x});
  EXPECT_TRUE(Fails(staged.Into(stream()), kOutOfRange));
  EXPECT_OK(staged.VerifyUntouched());
}

}  // namespace
}  // namespace gemops::test
