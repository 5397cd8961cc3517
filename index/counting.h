// What the ops share whose results are placed, or sized, by counting elements.

#ifndef GEMOPS_INDEX_COUNTING_H_
#define GEMOPS_INDEX_COUNTING_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/dtype_set.h"
#include "gemops/device/stream.h"
#include "gemops/engines/count/engine.h"
#include "gemops/ops/output.h"
#include "gemops/ops/view.h"

namespace gemops::index {

inline constexpr DTypeSet kIndexDTypes =
    DTypeSet::Of({DType::kInt32, DType::kInt64});

// A view's data, as the engines take it. They write only to their results.
inline std::byte* BytesOf(const View& view) {
  return static_cast<std::byte*>(const_cast<void*>(view.data()));
}

// Refuses all but a valid view of one dim, and of one of `dtypes`.
absl::Status CheckVector(const Stream& stream, std::string_view name,
                         const View& view, DTypeSet dtypes);

// Obtains an output of exactly `spec`'s dtype that overlaps none of `inputs`,
// of which any may be null.
absl::StatusOr<MutableView> ResolveApart(
    const Stream& stream, const Output& output, const TensorSpec& spec,
    std::initializer_list<const View*> inputs);

// Replaces a dense vector of int64, which is not empty, by its running sums.
absl::Status AccumulateInPlace(const Stream& stream, const MutableView& counts);

// Waits for the stream, and reads a number from its device.
absl::StatusOr<int64_t> Await(const Stream& stream, const int64_t* number);

// Waits for the greatest of some ints, or for a negative one if there is any.
absl::StatusOr<int64_t> GreatestOf(const Stream& stream, const View& ints);

// `measure(stream, input)`, which finds a size of the result. A stream that
// only checks a call cannot launch, so there the host measures a copy of
// `input`.
absl::StatusOr<int64_t> Measure(
    const Stream& stream, const View& input,
    absl::FunctionRef<absl::StatusOr<int64_t>(const Stream&, const View&)>
        measure);

// `status`, with `message` if it is an engine's bare kOutOfRange.
absl::Status Explained(const absl::Status& status, std::string_view message);

}  // namespace gemops::index

#endif  // GEMOPS_INDEX_COUNTING_H_
