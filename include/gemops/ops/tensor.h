#ifndef GEMOPS_OPS_TENSOR_H_
#define GEMOPS_OPS_TENSOR_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "gemops/device/dtype.h"
#include "gemops/device/stream.h"
#include "gemops/ops/view.h"

namespace gemops {

// The dtype and dense layout of a tensor that has no memory yet.
struct TensorSpec {
  DType dtype;
  Dims sizes;
  Dims strides;
};

// A view that owns its memory. It keeps its stream alive and returns the
// memory in that stream's order, so it may be destroyed while ops queued there
// still use it. Views taken from it do not keep it alive: a View is to a Tensor
// what a string_view is to a string.
class Tensor : public MutableView {
 public:
  // Uninitialized memory from the stream's allocator: row-major, or as `spec`
  // says.
  static absl::StatusOr<Tensor> Empty(const Stream& stream, DType dtype,
                                      DimSpan sizes);
  static absl::StatusOr<Tensor> Empty(const Stream& stream,
                                      const TensorSpec& spec);

  // A float32 CPU tensor of sizes [0], as a moved-from tensor also is.
  Tensor();
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

 private:
  void Swap(Tensor& other);

  Stream stream_;
  void* memory_ = nullptr;
  size_t bytes_ = 0;
};

// The result of an op that also says where each value was found.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

}  // namespace gemops

#endif  // GEMOPS_OPS_TENSOR_H_
