#ifndef GEMOPS_REDUCE_PROD_H_
#define GEMOPS_REDUCE_PROD_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The product over `dims`; 1 if there are no elements. Ints wrap. The dtypes
// are as for Sum, but `out` must have the result's.
absl::StatusOr<Tensor> Prod(const Stream& stream, const View& input,
                            DimSpan dims = {}, bool keepdim = false,
                            std::optional<DType> dtype = std::nullopt);
absl::Status ProdInto(const Stream& stream, const View& input, DimSpan dims,
                      bool keepdim, std::optional<DType> dtype,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_PROD_H_
