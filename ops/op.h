// A row of the op table: what an op is called, what it takes, and how to run it
// without naming its C++ function. Bindings, benchmarks, tests and docs read
// these, so that none keeps a list of its own.

#ifndef GEMOPS_OPS_OP_H_
#define GEMOPS_OPS_OP_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/dtype_set.h"
#include "gemops/device/stream.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/names.h"
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"
#include "gemops/ops/view.h"
#include "gemops/ops/view_list.h"

namespace gemops {

// The value of a parameter, or nothing for its default.
using Argument = std::variant<std::monostate, Operand, ViewList, DimSpan, bool,
                              DType, std::string_view>;

struct Parameter {
  // Each with the alternative of Argument that it takes.
  enum class Type : uint8_t {
    kTensor,     // Operand, a view.
    kOperand,    // Operand, a view or a number.
    kCondition,  // The same, of bools.
    kNumber,     // Operand, a number.
    kTensors,    // ViewList.
    kInt,        // DimSpan, of one.
    kDims,       // DimSpan.
    kFlag,       // bool.
    kDType,      // DType.
    kWord,       // string_view.
    kUpdated,    // Operand, a view that the op may also write to.
    kMask,       // DimSpan, with a 0 for each output that is not wanted.
  };

  // As PyTorch names it, unless it is a tensor or an operand: those go by
  // order.
  std::string_view name;
  Type type;
  bool has_default;
};

enum class Family : uint8_t {
  kPointwise,
  kReduce,
  kShape,
  kLoss,
  kOptimize,
  kNormalize,
  kIndex,
  kScan,
  kProduct,
  kWindow,
};

// Its package's name.
constexpr std::string_view NameOf(Family family) {
  constexpr std::string_view kNames[] = {
      "pointwise", "reduce", "shape", "loss",    "optimize",
      "normalize", "index",  "scan",  "product", "window"};
  return kNames[static_cast<int>(family)];
}

// What a row says beyond its signature.
struct OpFacts {
  Family family;
  // The dtypes that it computes in.
  DTypeSet dtypes = kAnyDType;
  // Whether other operands are computed as float32, rather than refused.
  bool ints_become_floats = false;
  // Whether the binding takes over PyTorch's op of this name, in each overload
  // that has these parameters.
  bool serves_pytorch = true;
  // Whether it tells zero from non-zero by bits, whatever the float mode.
  bool tests_bits = false;
  // Whether Infer() of infer.h can take it, and so a fused function too.
  bool infers = family == Family::kPointwise || family == Family::kReduce;
};

// `facts`, for an op that Infer() can take.
constexpr OpFacts Inferring(OpFacts facts) {
  facts.infers = true;
  return facts;
}

// An op has several rows if its number of outputs depends on its arguments.
struct Op {
  absl::Span<const Parameter> parameters() const {
    return {parameter_storage.data(), parameter_count};
  }

  // Runs the op, given an argument of the right type for each parameter, and
  // `outputs` destinations. An external vendor is offered the call by this row.
  absl::Status run(const Stream& stream, const Argument* arguments,
                   const Output* destinations) const {
    if (StreamInternals::makes_offers(stream)) [[unlikely]] {
      return Offer(stream, arguments, destinations);
    }
    return function(stream, arguments, destinations);
  }

  // The vendor's branch of run(); see offer.h.
  [[gnu::cold]] absl::Status Offer(const Stream& stream,
                                   const Argument* arguments,
                                   const Output* destinations) const;

  std::string_view name;
  OpFacts facts;
  std::array<Parameter, kMaxArguments> parameter_storage;
  size_t parameter_count;
  size_t outputs;  // None if it only updates the lists that it is given.
  // Calls the op's `Into` form.
  absl::Status (*function)(const Stream& stream, const Argument* arguments,
                           const Output* outputs);
};

using Rows = absl::Span<const Op>;

}  // namespace gemops

#endif  // GEMOPS_OPS_OP_H_
