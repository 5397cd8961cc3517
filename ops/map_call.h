// A pointwise call that has been checked, for whoever runs it as one step among
// others.

#ifndef GEMOPS_OPS_MAP_CALL_H_
#define GEMOPS_OPS_MAP_CALL_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"
#include "gemops/ops/operand.h"
#include "gemops/ops/tensor.h"

namespace gemops {

// One row of a sheet, in one dtype; see ops/map/sheet.h.
struct Arithmetic {
  Kernel kernel = {};
  std::string_view sheet;    // The file's path,
  std::string_view functor;  // and the row's name there.

  // As in Iteration and its slots.
  DType dtype = DType::kBool;
  DType read_as[kMaxSlots] = {};
  int outputs = 1;
  int parameter_count = 0;
  Immediate parameters[kMaxParameters] = {};

  // As in MapRules.
  int conditions = 0;
  bool selects = false;
  bool divides = false;
};

struct MapCall {
  Arithmetic arithmetic;
  absl::Span<const Operand> operands;
  TensorSpec result;
  DType second_dtype;
};

using MapRecorder = absl::FunctionRef<absl::Status(const MapCall&)>;

}  // namespace gemops

#endif  // GEMOPS_OPS_MAP_CALL_H_
