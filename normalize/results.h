// The allocating forms of ops that have three results.

#ifndef GEMOPS_NORMALIZE_RESULTS_H_
#define GEMOPS_NORMALIZE_RESULTS_H_

#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/normalize/normalization.h"

namespace gemops::normalize {

// Calls `into(stream, arguments..., outputs)`. `Results` is Normalized or
// Gradients.
template <class Results, class Into, class... Arguments>
absl::StatusOr<Results> AllocatingThree(Into into, const Stream& stream,
                                        const Arguments&... arguments) {
  std::pair<Tensor, Tensor> others;
  const auto into_first = [&](const Output& first) -> absl::Status {
    GEMOPS_DECLARE_OR_RETURN(
        pair, internal::IntoNewPair(
                  stream, [&](const Output& second, const Output& third) {
                    return into(stream, arguments..., {first, second, third});
                  }));
    others = std::move(pair);
    return absl::OkStatus();
  };
  GEMOPS_DECLARE_OR_RETURN(first, internal::IntoNew(stream, into_first));
  return Results{std::move(first), std::move(others.first),
                 std::move(others.second)};
}

}  // namespace gemops::normalize

#endif  // GEMOPS_NORMALIZE_RESULTS_H_
