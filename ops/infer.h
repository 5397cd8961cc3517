// Inference: what a call would return, and what kind of work it would be, from
// its arguments' dtypes and layouts alone.

#ifndef GEMOPS_OPS_INFER_H_
#define GEMOPS_OPS_INFER_H_

#include <bitset>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/algebra.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"
#include "gemops/ops/matvec.h"
#include "gemops/ops/op.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"

namespace gemops {

// A functor of engines/map/op_group.h, for one choice of dtypes.
struct Arithmetic {
  // Whether the other is the same code on the same dtypes.
  bool operator==(const Arithmetic& other) const;

  OpKernel kernel = {};
  // Where generated source finds it: its op group's path, and its name there.
  std::string_view file = {};
  std::string_view functor = {};

  // As in Iteration and its slots.
  DType dtype = DType::kBool;
  DType read_as[kMaxSlots] = {};
  int outputs = 1;
  int parameter_count = 0;

  // As in MapRules.
  Algebra algebra = Algebra::kOther;
  int conditions = 0;
  bool cheap = false;
  bool selects = false;
  bool divides = false;
};

// Each element is `arithmetic` of the operands, which broadcast to the result.
struct MapCall {
  Arithmetic arithmetic;
  absl::InlinedVector<std::variant<View, Scalar>, 3> operands = {};
  Immediate parameters[kMaxParameters] = {};  // As in Iteration.
  DType second_dtype = DType::kBool;          // If it has two outputs.
};

// The first argument, reduced over the dims in `reduced`.
struct ReduceCall {
  ReduceOp op;
  OpKernel reducer;  // The reduce engine's loops for `op`.
  bool is_mean;      // Whether each sum is then divided by its number of terms.
  std::bitset<kMaxRank> reduced;
};

// Each element is that of `table`, moved by `index` times `stride` bytes. Both
// views broadcast to the result.
struct GatherCall {
  View table;
  View index;
  int64_t size;  // Indices must be less.
  int64_t stride;
  bool wraps;  // Whether negative indices count from the end.
};

// The tensors among the arguments, one after another along `dim`.
struct ConcatCall {
  int dim;
};

// Boxes of the result are views of the arguments, and the rest is `background`.
struct PasteCall {
  struct Part {
    View source;  // It has elements, and the result's dtype and rank.
    Dims start;   // Where it lies in the result. No two parts overlap.
  };

  std::vector<Part> parts;
  Scalar background = 0;
};

// A skinny product, whose work lacks only its `out`.
struct ProductCall {
  matvec::Work work;
};

struct Inference {
  // What a call into `out` should fill in, or null if it should run. A front
  // end asks once it has checked its inputs.
  static Inference* Of(const Output& out) { return out.inference_; }

  // `out`, for a call that only fills this in.
  Output Into(Output out) {
    out.inference_ = this;
    return out;
  }

  TensorSpec result;
  // Nothing if only the op's own kernel can compute the result.
  std::variant<std::monostate, MapCall, ReduceCall, GatherCall, ConcatCall,
               PasteCall, ProductCall>
      call;
};

// Checks a call as `op.run` does, with the same errors, but runs nothing. It
// never reads a tensor, so the views' addresses may be placeholders; the views
// in the result are views of those. The op's row must say that it `infers`.
absl::StatusOr<Inference> Infer(const Op& op, const Stream& stream,
                                const Argument* arguments);

}  // namespace gemops

#endif  // GEMOPS_OPS_INFER_H_
