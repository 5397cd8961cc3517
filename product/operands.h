// The checks that the family's ops share.

#ifndef GEMOPS_PRODUCT_OPERANDS_H_
#define GEMOPS_PRODUCT_OPERANDS_H_

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/view.h"

namespace gemops::product {

// The tensors of one call. It refers to the views that it is given.
class Operands {
 public:
  explicit Operands(const Stream& stream) : stream_(stream) {}

  // Takes a valid view on the stream's device, of any dtype, with no size over
  // 2^29.
  absl::Status Add(std::string_view name, const View& view);

  // The same, for one that has the call's dtype. The first of these sets that
  // dtype, which must be float32 or a half.
  absl::Status AddFloats(std::string_view name, const View& view);

  DType dtype() const { return dtype_; }

  // Refuses a view that will be written, if it overlaps itself or any operand
  // of another name.
  absl::Status CheckWritable(std::string_view name, const View& view) const;

  // The view for a result of these sizes and the call's dtype.
  absl::StatusOr<MutableView> Resolve(const Output& output,
                                      DimSpan sizes) const;

 private:
  struct Named {
    std::string_view name;
    const View* view;
  };

  const Stream& stream_;
  DType dtype_ = DType::kBool;  // Until it is set.
  absl::InlinedVector<Named, 10> all_;
};

// The error for an operand of the wrong sizes. `wanted` describes right ones.
[[gnu::cold]] absl::Status SizesError(std::string_view name, const View& view,
                                      std::string_view wanted);

// The same, for one that should broadcast to `sizes`.
[[gnu::cold]] absl::Status ExpansionError(std::string_view name,
                                          const View& view, DimSpan sizes);

// Fills a result whose sums have no terms.
absl::Status FillWithZeros(const Stream& stream, const MutableView& out);

}  // namespace gemops::product

#endif  // GEMOPS_PRODUCT_OPERANDS_H_
