// The front end of the reductions that run on the Line engine.

#ifndef GEMOPS_REDUCE_LINES_H_
#define GEMOPS_REDUCE_LINES_H_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/engines/row/job.h"  // IWYU pragma: export
#include "gemops/ops/layout.h"
#include "gemops/reduce/fold.h"  // IWYU pragma: export

namespace gemops::reduce {

// How the reduced dims of an accepted input become lines.
class LinePlan {
 public:
  static absl::StatusOr<LinePlan> Of(const View& input, DimSpan dims,
                                     bool keepdim);

  DimSet reduced() const { return reduced_; }
  // Whether each output has no elements to reduce.
  bool is_empty() const { return input_.numel() == 0; }
  int64_t outputs() const { return grouping_.statistics; }

  line::Array Write(line::Job& job, std::string_view name, const Output& out,
                    DType dtype);

  // As JobOf::Reduce, with the input read as `dtype`.
  template <class Merge, class Job, class Program>
  void Run(Job& job, const Program& program, DType dtype,
           bool leaves = false) const {
    line::Lines lines = job.ReadLines(arrangement_, dtype, input_);
    lines.leaves = leaves;
    job.template Reduce<Merge>(program, lines, grouping_);
  }

 private:
  LinePlan(const View& input, DimSet reduced, bool keepdim);
  bool Arrange();

  const View& input_;
  DimSet reduced_;
  line::Arrangement arrangement_;
  line::Grouping grouping_;
  TensorSpec spec_;
  Dims output_order_;
};

// Accepts one or more inputs of one dtype.
absl::Status AcceptEach(line::Job& job, absl::Span<const View> inputs,
                        bool needs_elements);

std::vector<View> ViewsOf(const ViewList& list);

// Reduces each input, read as `dtype`, to its place in `out`. `make(out)` gives
// the program that writes there. A summary of `padding` adds nothing to a
// result, and an empty input's is 0.
template <class Merge, class Job, class Make>
void ReduceEach(Job& job, absl::Span<const View> inputs, DType dtype,
                line::Array out, double padding, bool leaves, Make make) {
  const size_t step = job.on_cpu() ? 1 : line::kMostListed;
  std::vector<line::Listed> list;
  for (size_t first = 0; first < inputs.size() && job.ok(); first += step) {
    list.clear();
    for (const View& input : inputs.subspan(first, step)) {
      list.push_back(
          {job.Read(input, dtype, MemoryOrder(input)).data, input.numel()});
    }
    const line::Array to = {out.data + first * SizeOf(out.dtype), out.dtype};
    const line::Grouping grouping = {.statistics = std::ssize(list)};
    if (!job.on_cpu()) {
      const lanes::Pieces pieces = {job.Run(make(to), dtype, list, padding),
                                    grouping};
      job.Run(Merge{pieces, make(to)},
              line::Teams{grouping.statistics, pieces.OfEach()});
    } else if (list[0].length == 0) {
      job.Fill(to, 1, 0);
    } else {
      job.template Reduce<Merge>(make(to),
                                 {.dtype = dtype,
                                  .length = list[0].length,
                                  .inputs = {{list[0].data}},
                                  .leaves = leaves},
                                 grouping);
    }
  }
}

}  // namespace gemops::reduce

#endif  // GEMOPS_REDUCE_LINES_H_
