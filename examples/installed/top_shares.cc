// Ops, a fused function and the status macros, from an install tree.

#include <iostream>

#include "gemops/gemops.h"

namespace {

using gemops::fuse::Expr;

absl::StatusOr<gemops::Tensor> TopShares(const gemops::View& logits) {
  const gemops::Stream cpu;
  const auto shares = gemops::fuse::Fuse(
      [](const Expr& x, const Expr& heat) { return Softmax(x / heat, -1); });
  GEMOPS_DECLARE_OR_RETURN(best, gemops::Topk(cpu, logits, /*k=*/2));
  GEMOPS_RETURN_IF_ERROR(shares.Into(cpu, {best.values, 0.5}, {best.values}));
  return std::move(best.values);
}

}  // namespace

int main() {
  const float logits[] = {3, -1, 3, 0};
  std::cout << TopShares(gemops::View(logits, {4})).value() << "\n";
  std::cout << TopShares(gemops::View(logits, {1})).status().message() << "\n";
}
