// The front end of the reductions that run on the row engine.

#ifndef GEMOPS_REDUCE_ROW_REDUCTION_H_
#define GEMOPS_REDUCE_ROW_REDUCTION_H_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/engines/row/job.h"  // IWYU pragma: export
#include "gemops/ops/layout.h"
#include "gemops/reduce/front_end.h"  // IWYU pragma: export

namespace gemops::reduce {

// How the reduced dims of an accepted input become rows.
class RowReduction {
 public:
  static absl::StatusOr<RowReduction> Of(const View& input, DimSpan dims,
                                         bool keepdim);

  DimSet reduced() const { return reduced_; }
  // Whether each output has no elements to reduce.
  bool is_empty() const { return input_.numel() == 0; }
  int64_t outputs() const { return grouping_.statistics; }

  row::Array Write(row::Job& job, std::string_view name, const Output& out,
                   DType dtype);

  // As JobOf::Reduce, with the input read as `dtype`.
  template <class Merge, class Job, class Program>
  void Run(Job& job, const Program& program, DType dtype,
           bool writes_partials = false) const {
    row::Rows rows = job.ReadRows(arrangement_, dtype, input_);
    rows.writes_partials = writes_partials;
    job.template Reduce<Merge>(program, rows, grouping_);
  }

 private:
  RowReduction(const View& input, DimSet reduced, bool keepdim);
  bool Arrange();

  const View& input_;
  DimSet reduced_;
  row::Arrangement arrangement_;
  row::Grouping grouping_;
  TensorSpec spec_;
  Dims output_order_;
};

// Accepts one or more inputs of one dtype.
absl::Status AcceptEach(row::Job& job, absl::Span<const View> inputs,
                        bool needs_elements);

std::vector<View> ViewsOf(const ViewList& list);

// Reduces each input, read as `dtype`, to its place in `out`. `make(out)`
// returns the program that writes there. A partial filled with `padding` must
// add nothing to a result. The result of an empty input is 0.
template <class Merge, class Job, class Make>
void ReduceEach(Job& job, absl::Span<const View> inputs, DType dtype,
                row::Array out, double padding, bool writes_partials,
                Make make) {
  const size_t step = job.on_cpu() ? 1 : row::kMostListed;
  std::vector<row::Listed> list;
  for (size_t first = 0; first < inputs.size() && job.ok(); first += step) {
    list.clear();
    for (const View& input : inputs.subspan(first, step)) {
      list.push_back(
          {job.Read(input, dtype, MemoryOrder(input)).data, input.numel()});
    }
    const row::Array to = {out.data + first * SizeOf(out.dtype), out.dtype};
    const row::Grouping grouping = {.statistics = std::ssize(list)};
    if (!job.on_cpu()) {
      const lanes::Pieces pieces = {job.Run(make(to), dtype, list, padding),
                                    grouping};
      job.Run(Merge{pieces, make(to)},
              row::TaskGroups{grouping.statistics, pieces.OfEach()});
    } else if (list[0].length == 0) {
      job.Fill(to, 1, 0);
    } else {
      job.template Reduce<Merge>(make(to),
                                 {.dtype = dtype,
                                  .length = list[0].length,
                                  .inputs = {{list[0].data}},
                                  .writes_partials = writes_partials},
                                 grouping);
    }
  }
}

}  // namespace gemops::reduce

#endif  // GEMOPS_REDUCE_ROW_REDUCTION_H_
