// Seeded random functions, with the results that the ops give one by one.

#ifndef GEMOPS_TESTS_FUSE_RANDOM_GRAPH_H_
#define GEMOPS_TESTS_FUSE_RANDOM_GRAPH_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gemops/fuse/fused.h"
#include "gemops/ops/op.h"
#include "tests/support/generate.h"

namespace gemops::test {

// A copy of `array` on the stream's device, with its gaps and its alignment.
class Uploaded {
 public:
  Uploaded(const Stream& stream, const Array& array);

  const MutableView& view() const { return view_; }

 private:
  Tensor bytes_;
  MutableView view_;
};

// Whether both have the same dtype, sizes and bits. All NaNs are alike.
absl::Status CheckSameBits(const Stream& stream, const View& expected,
                           const View& actual);

// How many a test should try: GEMOPS_FUSED_GRAPHS, if that is set.
int64_t GraphCount(int64_t usual);

class RandomGraph {
 public:
  // Any steps on any inputs. Its reductions are exact in any order.
  RandomGraph(const Stream& stream, uint64_t seed);

  // `op` on inputs of `dtype`, between two other steps; nothing if it is not
  // implemented for that.
  static std::optional<RandomGraph> Around(const Stream& stream, const Op& op,
                                           DType dtype);

  // Runs it fused: into new tensors, and over its inputs where they fit.
  absl::Status Check() const;

  fuse::Expr Body(absl::Span<const fuse::Expr> inputs) const;
  std::vector<Operand> Inputs() const;

 private:
  using Exprs = std::vector<fuse::Expr>;
  using Recipe = std::function<fuse::Expr(const Exprs& values)>;

  struct Known {
    View view;
    Recipe recipe;  // Null for an input.
    bool is_pointwise = false;
  };

  RandomGraph(const Stream& stream, Generator random)
      : stream_(stream), random_(random) {}

  int AddInput(DType dtype, const Layout& layout, Mix mix);
  int Add(absl::StatusOr<View> view, const std::string& name, Recipe recipe);
  int Add(absl::StatusOr<Tensor> tensor, const std::string& name,
          Recipe recipe);

  // Each returns the new value's number, or -1 if the step was refused.
  int AddOp(const Op& op, int first);
  int AddView(int a);
  int AddCat(int a);
  int AddPadOrRoll(int a);
  int AddReduction(int a);
  int AddGather(int a);
  int AddCast(int a, DType dtype);

  int PickValue();
  void Finish();

  Stream stream_;
  Generator random_;
  std::vector<Array> arrays_;
  std::deque<Uploaded> inputs_;
  std::deque<Tensor> tensors_;
  std::deque<Known> known_;
  std::vector<int> results_;
  std::optional<fuse::Fused> fused_;
  std::string story_;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_RANDOM_GRAPH_H_
