#include "gemops/reduce/row_reduction.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"

namespace gemops::reduce {

absl::StatusOr<RowReduction> RowReduction::Of(const View& input, DimSpan dims,
                                              bool keepdim) {
  GEMOPS_DECLARE_OR_RETURN(reduced, ReducedDims(dims, input.rank()));
  return RowReduction(input, reduced, keepdim);
}

RowReduction::RowReduction(const View& input, DimSet reduced, bool keepdim)
    : input_(input), reduced_(reduced), arrangement_{MemoryOrder(input), 0, 0} {
  Dims& order = arrangement_.order;
  if (!Arrange()) {
    std::ranges::stable_partition(order,
                                  [&](int64_t dim) { return reduced[dim]; });
    Arrange();
  }
  SetResultSizes(input, reduced, keepdim, spec_);
  for (const int64_t dim : order) {
    // A reduced dim that stays has size 1, and so any place.
    if (reduced[dim] && !keepdim) continue;
    const auto dropped = (reduced << (kMaxRank - dim)).count();
    output_order_.push_back(keepdim ? dim
                                    : dim - static_cast<int64_t>(dropped));
  }
}

// From the innermost on, the engine takes kept dims, reduced ones, kept ones,
// and as layers reduced ones again. Returns false if the order has more turns.
bool RowReduction::Arrange() {
  int dims[4] = {};
  int64_t sizes[4] = {1, 1, 1, 1};
  int round = 0;
  for (const int64_t dim : arrangement_.order) {
    const int64_t size = input_.sizes()[dim];
    if (size != 1 && reduced_[dim] != (round % 2 == 1) && ++round == 4) {
      return false;
    }
    ++dims[round];
    sizes[round] = lanes::Mul(sizes[round], size);  // An empty view's may wrap.
  }
  arrangement_.inner_dims = dims[0];
  arrangement_.row_dims = dims[1];
  grouping_ = {sizes[3], lanes::Mul(sizes[0], sizes[2])};
  return true;
}

row::Array RowReduction::Write(row::Job& job, std::string_view name,
                               const Output& out, DType dtype) {
  spec_.dtype = dtype;
  return job.Write(name, out, spec_, row::Fit::kSameDType, output_order_);
}

absl::Status AcceptEach(row::Job& job, absl::Span<const View> inputs,
                        bool needs_elements) {
  if (inputs.empty()) return absl::InvalidArgumentError("the list is empty");
  for (const View& input : inputs) {
    GEMOPS_RETURN_IF_ERROR(
        job.Accept("an input", input, input.sizes(), {inputs[0].dtype()}));
    if (needs_elements && input.numel() == 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("input ", &input - inputs.data(), " is empty"));
    }
  }
  return absl::OkStatus();
}

std::vector<View> ViewsOf(const ViewList& list) {
  std::vector<View> views;
  views.reserve(list.size());
  for (size_t i = 0; i < list.size(); ++i) views.push_back(list[i]);
  return views;
}

}  // namespace gemops::reduce
