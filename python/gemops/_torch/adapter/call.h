#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CALL_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CALL_H_

#include <ATen/core/IListRef.h>
#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gemops/c_api.h"
#include "op.h"

namespace gemops::adapter {

// What an overload's argument is to the op: one of its parameters, one of its
// outputs, or both in an in-place call. The index that does not apply is -1.
struct alignas(4) Role {
  enum Kind : uint8_t {
    kOther,
    // The op needs a tensor, even if PyTorch has only wrapped a number in it.
    kTensor,
    // The op may write to it, although the schema does not say so.
    kUpdated,
    // It is a tensor that holds a number for each tensor of a list.
    kPackedNumbers,
  };

  int8_t parameter;
  int8_t output;
  Kind kind = kOther;
};

// One ATen call on its way to gemops.
class Call {
 public:
  Call() {
#pragma GCC unroll 16
    for (gemops_arg& each : args_) each.kind = GEMOPS_ARG_DEFAULT;
  }
  // Run() then only checks the call and adds it to the batch, whose device must
  // be the current one.
  explicit Call(gemops_batch* batch) : Call() { batch_ = batch; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Its results will be inner tensors; see inner_heap.h.
  void MakeInnerTensors() { makes_inner_tensors_ = true; }

  // Each argument must outlive the call. Outputs come in their order.
  void Add(Role role, const at::Tensor& tensor);
  void Add(Role role, const at::ITensorListRef& tensors);
  void Add(Role role, const at::TensorList& tensors) {
    Add(role, at::ITensorListRef(tensors));
  }
  // The indices that are present fill the parameter, and their dims the next
  // one. A mask stands for the coordinates of its true elements.
  void Add(Role role, const c10::List<std::optional<at::Tensor>>& indices);
  void Add(Role role, const at::Scalar& number);
  void Add(Role role, at::IntArrayRef dims) {
    Set(role, GEMOPS_ARG_INTS, dims.size()).data = dims.data();
  }
  void Add(Role role, int64_t dim) { Set(role, GEMOPS_ARG_INT, dim); }
  void Add(Role role, c10::SymIntArrayRef dims) {
    Add(role, C10_AS_INTARRAYREF_SLOW(dims));
  }
  void Add(Role role, const c10::SymInt& dim) { Add(role, dim.expect_int()); }
  void Add(Role role, double number) {
    Set(role, GEMOPS_ARG_REAL).real = number;
  }
  void Add(Role role, bool flag) { Set(role, GEMOPS_ARG_BOOL, flag); }
  template <size_t kSize>
  void Add(Role role, const std::array<bool, kSize>& mask) {
    std::ranges::copy(mask, listed_.begin());
    Add(role, at::IntArrayRef(listed_.data(), kSize));
  }
  void Add(Role role, at::ScalarType dtype);
  void Add(Role role, std::string_view word);
  void Add(Role role, const at::OptionalIntArrayRef& dims) {
    if (dims.has_value()) Add(role, *dims);
  }
  void Add(Role role, const std::optional<at::Tensor>& tensor) {
    if (tensor.has_value() && tensor->defined()) Add(role, *tensor);
  }
  template <class T>
  void Add(Role role, const std::optional<T>& argument) {
    if (argument.has_value()) Add(role, *argument);
  }

  // Returns false, having changed nothing, if PyTorch should take the call.
  bool Run(const Op& row);

  // Whether it has tensors both on the CPU and on a GPU.
  bool spans_devices() const { return has_cpu_ && !device_.is_cpu(); }

  // After Run() returned false.
  const std::string& decline_reason() const { return decline_reason_; }

  // Whether that was only so that PyTorch calls another op of gemops's. Such a
  // call is not counted as a fallback.
  bool passes_on() const { return passes_on_; }

  // After Run() returned true, if the call has no destinations.
  at::Tensor TakeResult(size_t index) { return std::move(results_[index]); }
  // The same for an op whose one result is a vector. It gives each element.
  std::vector<at::Tensor> TakeResults();

 private:
  // A run of `input_tensors_`, which gemops asks for one at a time.
  struct List {
    gemops_tensor_source source;
    const Call* call;
    size_t first;
  };
  // What an argument points to.
  union Pointee {
    DLTensor tensor;
    List list;
    char word[sizeof(DLTensor)];
  };

  gemops_arg& Set(Role role, gemops_arg_kind kind) {
    args_[role.parameter].kind = kind;
    return args_[role.parameter];
  }
  gemops_arg& Set(Role role, gemops_arg_kind kind, int64_t integer) {
    args_[role.parameter].integer = integer;
    return Set(role, kind);
  }
  // `data` points to a number of that type, which gemops must have.
  void SetNumber(Role role, at::ScalarType type, const void* data);
  // The list is the `count` tensors that are next added to `input_tensors_`.
  gemops_arg& SetList(Role role, size_t count);

  // Indices with masks are set only once the other arguments are known.
  void SetIndices(Role role,
                  const c10::List<std::optional<at::Tensor>>& indices);
  bool AddIndex(const at::Tensor& index, int64_t dim, int64_t& count);
  // Returns the op that then serves the call.
  const Op& SetMasks(const Op& op);

  template <class... Parts>
  [[gnu::cold, gnu::noinline]] void Decline(const Parts&... reason);
  bool declined() const { return !decline_reason_.empty(); }
  bool Accept(at::ScalarType dtype);
  bool Accept(const at::Tensor& tensor);

  gemops_status Attempt(const Op& op, const gemops_stream* stream);
  gemops_status AttemptAroundOverlap(const Op& op, const gemops_stream* stream,
                                     gemops_status refusal);
  bool PyTorchRefusesOverlap(const at::Tensor& destination) const;
  bool ReadsNumberFromDestination() const;
  bool MissesDenormals() const;
  bool ProvideOutput(size_t index, DLTensor& view);
  bool OverflowsOtherwise(at::ScalarType result) const;
  bool FollowsDefaultDType(at::ScalarType result) const;
  bool DiffersFromInputOnlyAtSize1(const DLTensor& result) const;
  bool SharesStorage(size_t destination) const;
  void FillDestinations();

  gemops_arg args_[kMaxArguments];
  Pointee pointees_[kMaxArguments];
  gemops_batch* batch_ = nullptr;
  c10::Device device_ = c10::kCPU;
  // The operands that are not numbers, and those of the lists.
  c10::SmallVector<const c10::TensorImpl*, 8> input_tensors_;
  bool makes_inner_tensors_ = false;
  bool has_dtype_ = false;
  bool in_place_ = false;
  bool has_cpu_ = false;
  bool passes_on_ = false;
  Family family_ = Family::kPointwise;
  // Whether results go to temporaries, even where a destination would do.
  bool stages_results_ = false;
  bool strides_vary_by_version_ = false;  // As in Op.
  // Holds an output mask, or the dims of indices.
  std::array<int64_t, 8> listed_;
  // Indices that were moved to the GPU, or made from a mask.
  std::vector<at::Tensor> new_indices_;
  std::optional<c10::List<std::optional<at::Tensor>>> masked_indices_;
  c10::SmallVector<const at::Tensor*, kMaxResults> destinations_;
  std::array<at::Tensor, kMaxResults> results_;
  std::string decline_reason_;
  std::exception_ptr output_error_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CALL_H_
