#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_LIST_CALL_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_LIST_CALL_H_

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "call.h"
#include "gemops/c_api.h"

namespace gemops::adapter {

// One `_foreach_` call on its way to gemops: a batch of Calls, one for each
// position in its lists. Its members do what Call's do.
class ListCall {
 public:
  // The first list of tensors is the one that an in-place call writes to.
  void Add(Role role, at::TensorList tensors);
  void Add(Role role, at::ArrayRef<at::Scalar> numbers);
  void Add(Role role, const at::Tensor& tensor);
  void Add(Role role, const at::Scalar& number) {
    arguments_.emplace_back(role, &number);
  }
  void Add(Role role, bool flag) { arguments_.emplace_back(role, flag); }

  // Has an in-place call leave the version counters of CUDA tensors alone.
  void SpareCudaVersions() { spares_cuda_versions_ = true; }

  bool Run(const Op& op);
  const std::string& decline_reason() const { return decline_reason_; }
  std::vector<at::Tensor> TakeResults() { return std::move(results_); }

 private:
  using Value = std::variant<at::TensorList, at::ArrayRef<at::Scalar>,
                             const at::Tensor*, const at::Scalar*, bool>;

  bool Decline(std::string reason);
  // Declines the call or throws, unless `status` is GEMOPS_OK.
  bool Succeeds(gemops_status status);
  bool AddToBatch(const Op& op, size_t index, gemops_batch* batch);

  c10::SmallVector<std::pair<Role, Value>, 4> arguments_;
  at::TensorList first_;
  bool in_place_ = false;
  bool spares_cuda_versions_ = false;
  std::vector<at::Scalar> unpacked_;
  std::vector<at::Tensor> results_;
  std::string decline_reason_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_LIST_CALL_H_
