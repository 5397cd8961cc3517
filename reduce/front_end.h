// The front end that all reductions share: validate, plan, launch.

#ifndef GEMOPS_REDUCE_FRONT_END_H_
#define GEMOPS_REDUCE_FRONT_END_H_

#include <bitset>
#include <string_view>

#include "absl/status/status.h"
#include "gemops/ops/algebra.h"
#include "gemops/ops/declare.h"  // IWYU pragma: export
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"
#include "gemops/ops/layout.h"
#include "gemops/reduce/reduction.h"

namespace gemops::reduce {

using DimSet = std::bitset<kMaxRank>;

absl::StatusOr<DimSet> ReducedDims(DimSpan dims, int rank);

// Refuses an input that is empty along a reduced dim.
absl::Status CheckHasElements(const View& input, DimSet reduced,
                              bool is_index_error);

// Gives an empty `spec` the result's sizes, and row-major strides.
void SetResultSizes(const View& input, DimSet reduced, bool keepdim,
                    TensorSpec& spec);

// An op's rules for one call.
struct ReduceRules {
  std::string_view name;
  OpKernel kernel;
  // The dtype of new values.
  DType result;
  Finish finish = Finish::kTotal;
  // Whether reducing no elements is an error. Otherwise their total is the
  // functor's identity.
  bool needs_elements = false;
  // Whether given values may have another dtype than `result`, and set it.
  bool follows_out = false;
  // The dtype that the input converts to, if not always its own.
  absl::StatusOr<DType> (*compute_dtype)(DType input, DType result) = nullptr;
  // How a fused kernel would reduce the elements, if it can.
  std::optional<ReduceOp> fuses_as = std::nullopt;
};

struct Destinations {
  const Output* values = nullptr;
  const Output* indices = nullptr;  // For a kernel that finds them.
};

// Reduces `input` over `dims`.
absl::Status Reduce(const ReduceRules& op, const Stream& stream,
                    const View& input, DimSpan dims, bool keepdim,
                    Destinations destinations);

// The rules of an op whose dtypes are as Sum's, and what it computes in.
ReduceRules SumRules(std::string_view name, const OpKernel& kernel, DType input,
                     std::optional<DType> dtype);
absl::StatusOr<DType> SummedDType(DType input, DType result);

// The rules of an op that finishes a count as true or false.
ReduceRules TruthRules(std::string_view name, const OpKernel& kernel,
                       Finish finish, DType input);

// An op that keeps only the indices that `kernel` finds.
absl::Status FindIndex(std::string_view name, const OpKernel& kernel,
                       const Stream& stream, const View& input,
                       std::optional<int64_t> dim, bool keepdim,
                       const Output& out);

// For a row that takes one dim or none.
inline std::optional<int64_t> FirstOf(DimSpan dims) {
  return dims.empty() ? std::nullopt : std::optional(dims.front());
}

// For the table. These two pick one overload of max or min.
using OfEverything = absl::Status (*)(const Stream&, const View&,
                                      const Output&);
using AlongDim = absl::Status (*)(const Stream&, const View&, int64_t, bool,
                                  const Output&, const Output&);

// And this is any or all as PyTorch has them: an empty list reduces no dim.
template <auto kInto>
absl::Status OverListedDims(const Stream& stream, const View& input,
                            std::optional<DimSpan> dims, bool keepdim,
                            const Output& out) {
  if (!dims || !dims->empty()) {
    return kInto(stream, input, dims.value_or(DimSpan()), keepdim, out);
  }
  const View singles(input.data(), input.dtype(), Inserted(input.sizes(), 0, 1),
                     Inserted(input.strides(), 0, 1), input.device());
  return kInto(stream, singles, {0}, /*keepdim=*/false, out);
}

}  // namespace gemops::reduce

#endif  // GEMOPS_REDUCE_FRONT_END_H_
