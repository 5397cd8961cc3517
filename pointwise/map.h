// The front end that all pointwise ops share: validate, plan, launch.

#ifndef GEMOPS_POINTWISE_MAP_H_
#define GEMOPS_POINTWISE_MAP_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/ops/kernel.h"
#include "gemops/pointwise/operand.h"

namespace gemops::pointwise {

// The operands that go straight to float32 when an op computes in a 16-bit
// float, instead of being rounded to that first. Factors always do.
enum class Unrounded {
  kNone,
  kNumbers,            // Numbers and 0-dim tensors.
  kNumbersAndSingleB,  // Those, and a `b` of one element.
};

// An op's rules. The kernel's Domain adds one: where it holds only floats,
// other operands compute in float32; where it lacks bool, that is refused.
struct Op {
  std::string_view name;
  Kernel kernel;
  Unrounded unrounded = Unrounded::kNone;
  // Whether an integer scalar `b` of zero is refused.
  bool divides = false;
  // Whether a bool operand is refused, whatever the other is.
  bool refuses_bools = false;
  // Whether a given `out` must have the result's very dtype.
  bool keeps_dtype = false;
  // The plan's parameter: a factor, which must suit the result's dtype.
  const Scalar* alpha = nullptr;
};

// Applies `op` to one or two operands.
absl::Status Map(const Op& op, const Stream& stream,
                 absl::Span<const Operand> operands, const Output& out);

}  // namespace gemops::pointwise

// Define both forms of an op that is one functor: `Name` and `NameInto`. Any
// further arguments are members of its Op, such as `.divides = true`.
#define GEMOPS_UNARY_OP(Name, Functor, op_name, ...)                         \
  namespace gemops {                                                         \
  GEMOPS_KERNEL(Functor, op_name);                                           \
  absl::Status Name##Into(const Stream& stream, const Operand& a,            \
                          const Output& out) {                               \
    return pointwise::Map(                                                   \
        {.name = (op_name), .kernel = k##Functor, __VA_ARGS__}, stream, {a}, \
        out);                                                                \
  }                                                                          \
  absl::StatusOr<Tensor> Name(const Stream& stream, const Operand& a) {      \
    return internal::IntoNew(stream, [&](const Output& out) {                \
      return Name##Into(stream, a, out);                                     \
    });                                                                      \
  }                                                                          \
  }

#define GEMOPS_BINARY_OP(Name, Functor, op_name, ...)                   \
  namespace gemops {                                                    \
  GEMOPS_KERNEL(Functor, op_name);                                      \
  absl::Status Name##Into(const Stream& stream, const Operand& a,       \
                          const Operand& b, const Output& out) {        \
    return pointwise::Map(                                              \
        {.name = (op_name), .kernel = k##Functor, __VA_ARGS__}, stream, \
        {a, b}, out);                                                   \
  }                                                                     \
  absl::StatusOr<Tensor> Name(const Stream& stream, const Operand& a,   \
                              const Operand& b) {                       \
    return internal::IntoNew(stream, [&](const Output& out) {           \
      return Name##Into(stream, a, b, out);                             \
    });                                                                 \
  }                                                                     \
  }

#endif  // GEMOPS_POINTWISE_MAP_H_
