#ifndef GEMOPS_PYTHON_GEMOPS_ADAPTER_CALL_H_
#define GEMOPS_PYTHON_GEMOPS_ADAPTER_CALL_H_

#include <ATen/core/IListRef.h>
#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "c_api.h"

namespace gemops::adapter {

// One ATen call on its way to gemops. The type of an argument says what it
// means, so every overload is served by adding its arguments in order.
class Call {
 public:
  // Not defaulted, which would let `Call{}` clear the inline storage.
  Call() {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Each argument must outlive the call.
  void Add(const at::Tensor& input);
  void Add(const at::ITensorListRef& inputs);
  void Add(const at::TensorList& inputs) { Add(at::ITensorListRef(inputs)); }
  void Add(const at::Scalar& number);
  void Add(at::Tensor& destination);  // `out=`, or `self` in place.
  void Add(at::IntArrayRef dims);
  void Add(const int64_t& dim) { Add(at::IntArrayRef(dim)); }
  void Add(bool keepdim) { call_.keepdim = keepdim; }
  void Add(at::ScalarType dtype);
  void Add(std::string_view rounding_mode);
  void Add(const at::OptionalIntArrayRef& dims) {
    if (dims.has_value()) Add(*dims);
  }
  template <class T>
  void Add(const std::optional<T>& argument) {
    if (argument.has_value()) Add(*argument);
  }

  // Returns false, having changed nothing, if PyTorch should take the call.
  // Throws the errors that PyTorch would not.
  bool Run(const GemopsOp* op);

  // After Run() returned false.
  const std::string& decline_reason() const { return decline_reason_; }

  // After Run() returned true, if the call has no destinations.
  at::Tensor TakeResult(size_t index) { return std::move(results_[index]); }

 private:
  static constexpr size_t kMaxResults = 2;
  static constexpr size_t kMaxNumbers = 2;

  union Number {
    bool boolean;
    int64_t integer;
    double real;
  };

  template <class... Parts>
  [[gnu::cold, gnu::noinline]] void Decline(const Parts&... reason);
  bool declined() const { return !decline_reason_.empty(); }
  int32_t Accept(at::ScalarType dtype);
  bool Accept(const at::Tensor& tensor);

  GemopsOutcome Attempt(const GemopsOp* op);
  GemopsOutcome AttemptAroundOverlap(const GemopsOp* op);
  bool PyTorchRefusesOverlap(const at::Tensor& destination) const;
  bool ProvideOutput(size_t index, GemopsView& view);
  bool FollowsDefaultDType(at::ScalarType result) const;
  bool SharesStorage(size_t destination) const;
  void FillDestinations();

  GemopsCall call_ = {.dtype = kGemopsNoDType};
  c10::Device device_ = c10::kCPU;
  c10::SmallVector<GemopsView, 8> inputs_;
  // Those inputs that are not numbers, or else the list.
  c10::SmallVector<const c10::TensorImpl*, 8> input_tensors_;
  bool has_list_ = false;
  GemopsFamily family_ = kGemopsPointwise;
  // Whether results go to temporaries, even where a destination would do.
  bool stages_results_ = false;
  std::array<Number, kMaxNumbers> numbers_;
  size_t number_count_ = 0;
  c10::SmallVector<const at::Tensor*, kMaxResults> destinations_;
  std::array<at::Tensor, kMaxResults> results_;
  std::string decline_reason_;
  std::exception_ptr output_error_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_ADAPTER_CALL_H_
