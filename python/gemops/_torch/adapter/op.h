// What the adapter knows of a row of gemops's op table.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OP_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OP_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "gemops/c_api.h"

namespace gemops::adapter {

inline constexpr size_t kMaxArguments = 16;
inline constexpr size_t kMaxResults = 4;

// The families of ops for which PyTorch has rules of their own about overlap,
// and the products, of which gemops takes only some calls.
enum class Family : uint8_t {
  kPointwise,
  kReduce,
  kShape,
  kIndex,
  kProduct,
  kOther,
};

struct Op;

// Says why PyTorch should take a call with these arguments, or returns null.
using Objection = const char* (*)(const Op& op, const gemops_arg* args);

// schemas.py writes those without a default from the table.
struct Op {
  const char* name;
  uint8_t output_count;
  uint8_t parameter_count;
  Family family;
  // The parameter that follows torch.use_deterministic_algorithms, or -1.
  int8_t any_order;
  // Whether it tells zero from non-zero by bits, whatever the float mode.
  bool tests_bits;
  // Whether it is group norm's backward, whose input gradient has the input's
  // strides on dims of size 1 in PyTorch 2.14, and dense ones in 2.11.
  bool strides_vary_by_version = false;
  Objection objection = nullptr;
  // Which kind of upsampling it is, if any.
  struct {
    int dims;
    bool is_backward;
    bool is_nearest;
    bool is_exact;
  } upsampling = {};
  gemops_function* function = nullptr;
};

// Returns the table's row of that number, with a function that is never freed.
Op LoadOp(size_t row);
// The same for the first row of that name.
Op LoadOp(std::string_view name);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OP_H_
