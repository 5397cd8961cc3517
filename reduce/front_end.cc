#include "gemops/reduce/front_end.h"

#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::reduce {

absl::StatusOr<DimSet> ReducedDims(DimSpan dims, int rank) {
  DimSet reduced;
  if (dims.empty()) return reduced.set();
  for (const int64_t given : dims) {
    GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(given, rank));
    if (reduced[dim]) {
      return absl::InvalidArgumentError(absl::StrCat(
          "dim ", dim, " appears multiple times in ", DimsToString(dims)));
    }
    reduced[dim] = true;
  }
  return reduced;
}

absl::Status CheckHasElements(const View& input, DimSet reduced,
                              bool is_index_error) {
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (!reduced[dim] || input.sizes()[dim] != 0) continue;
    return {is_index_error ? absl::StatusCode::kOutOfRange
                           : absl::StatusCode::kInvalidArgument,
            absl::StrCat("input of sizes ", DimsToString(input.sizes()),
                         " is empty along reduced dim ", dim)};
  }
  return absl::OkStatus();
}

// Flattened, since appending to Dims is otherwise a call for each element.
[[gnu::flatten]] void SetResultSizes(const View& input, DimSet reduced,
                                     bool keepdim, TensorSpec& spec) {
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (!reduced[dim]) {
      spec.sizes.push_back(input.sizes()[dim]);
    } else if (keepdim) {
      spec.sizes.push_back(1);
    }
  }
  SetRowMajorStrides(spec.sizes, spec.strides);
}

namespace {

// One call, from its checked input to its iteration.
class Call {
 public:
  Call(const Stream& stream, const View& input, DimSet reduced, bool keepdim)
      : stream_(stream), input_(input), reduced_(reduced), keepdim_(keepdim) {
    SetResultSizes(input, reduced, keepdim, spec_);
  }

  void Describe(const ReduceRules& op, Inference& inference) {
    spec_.dtype = op.result;
    inference.result = spec_;
    if (!op.fuses_as) return;
    inference.call = ReduceCall{*op.fuses_as, op.kernel,
                                op.finish == Finish::kMean, reduced_};
  }

  // Where a result goes.
  absl::StatusOr<MutableView> Resolve(std::string_view name,
                                      const Output& output, DType dtype) {
    spec_.dtype = dtype;
    return ResolveOutput(name, output, spec_, stream_);
  }

  // Takes `view`, which must outlive the launch, for the result of `slot`.
  absl::Status Accept(int slot, std::string_view name, const MutableView& view,
                      bool any_dtype) {
    if (!any_dtype) {
      GEMOPS_RETURN_IF_ERROR(CheckSameDType(
          name, spec_.dtype, view,
          name == "out" ? Cause::kOther : Cause::kBadIndexDType));
    }
    if (Overlaps(view, input_)) return OverlapError(name, "input");
    if (outputs_[kValuesSlot] && Overlaps(view, *outputs_[kValuesSlot])) {
      return OverlapError(name, "values");
    }
    outputs_[slot] = &view;
    return absl::OkStatus();
  }

  absl::Status Launch(const ReduceRules& op, DType dtype) const {
    Iteration iteration;
    iteration.dtype = dtype;
    iteration.outputs = kReduceInputSlot;
    iteration.reduces = true;
    iteration.finish = op.finish;
    const bool reads = input_.numel() != 0;
    if (reads) {
      SetInput(input_, iteration.slots[kReduceInputSlot]);
      iteration.slots[kReduceInputSlot].read_as = dtype;
    }
    for (int s = 0; s < kReduceInputSlot; ++s) {
      if (!outputs_[s]) continue;
      if (outputs_[s]->numel() == 0) return absl::OkStatus();
      SetOutput(*outputs_[s], iteration.slots[s]);
    }

    int out_dim = static_cast<int>(spec_.sizes.size());
    for (int dim = input_.rank() - 1; dim >= 0; --dim) {
      NestAxis axis = {input_.sizes()[dim], {}};
      if (reads) axis.stride[kReduceInputSlot] = ByteStride(input_, dim);
      if (keepdim_ || !reduced_[dim]) --out_dim;
      for (int s = 0; s < kReduceInputSlot && !reduced_[dim]; ++s) {
        if (outputs_[s]) axis.stride[s] = ByteStride(*outputs_[s], out_dim);
      }
      (reduced_[dim] ? iteration.reduced : iteration.loop).Append(axis);
    }
    SortNest(iteration, iteration.loop, kReduceInputSlot);
    // Indices count in row-major order, whatever the order in memory.
    if (!outputs_[kIndicesSlot]) {
      SortNest(iteration, iteration.reduced, kReduceInputSlot);
    }
    return gemops::Launch(op.kernel, stream_, iteration);
  }

 private:
  const Stream& stream_;
  const View& input_;
  const DimSet reduced_;
  const bool keepdim_;
  TensorSpec spec_;
  const MutableView* outputs_[kReduceInputSlot] = {};
};

[[gnu::always_inline]] inline absl::Status Run(const ReduceRules& op,
                                               const Stream& stream,
                                               const View& input, DimSpan dims,
                                               bool keepdim, Destinations to) {
  const auto compute_dtype = [&](DType result) -> absl::StatusOr<DType> {
    return op.compute_dtype ? op.compute_dtype(input.dtype(), result)
                            : input.dtype();
  };
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(dtype, compute_dtype(op.result));
  GEMOPS_DECLARE_OR_RETURN(reduced, ReducedDims(dims, input.rank()));
  Call call(stream, input, reduced, keepdim);
  if (op.needs_elements) {
    GEMOPS_RETURN_IF_ERROR(
        CheckHasElements(input, reduced, !dims.empty() || to.indices));
  }
  if (Inference* inference =
          Inference::Of(to.values ? *to.values : *to.indices)) {
    call.Describe(op, *inference);
    return absl::OkStatus();
  }

  const auto launch_with_indices = [&](std::string_view name) -> absl::Status {
    GEMOPS_DECLARE_OR_RETURN(indices,
                             call.Resolve(name, *to.indices, DType::kInt64));
    GEMOPS_RETURN_IF_ERROR(call.Accept(kIndicesSlot, name, indices, false));
    return call.Launch(op, dtype);
  };
  if (!to.values) return launch_with_indices("out");
  const std::string_view name = to.indices ? "values" : "out";
  GEMOPS_DECLARE_OR_RETURN(values, call.Resolve(name, *to.values, op.result));
  GEMOPS_RETURN_IF_ERROR(
      call.Accept(kValuesSlot, name, values, op.follows_out));
  if (values.dtype() != op.result) {
    GEMOPS_DECLARE_OR_RETURN(for_out, compute_dtype(values.dtype()));
    dtype = for_out;
  }
  return to.indices ? launch_with_indices("indices") : call.Launch(op, dtype);
}

absl::StatusOr<DType> CountForTruth(DType input, DType result) {
  if (result == DType::kBool || result == DType::kUInt8) return input;
  return absl::InvalidArgumentError(absl::StrCat(
      "out has dtype ", result, ", which is neither bool nor uint8"));
}

absl::StatusOr<DType> AnyButBool(DType input, DType) {
  if (input != DType::kBool) return input;
  return absl::UnimplementedError("not implemented for bool");
}

}  // namespace

absl::Status Reduce(const ReduceRules& op, const Stream& stream,
                    const View& input, DimSpan dims, bool keepdim,
                    Destinations destinations) {
  return Named(op.name, Run(op, stream, input, dims, keepdim, destinations));
}

absl::StatusOr<DType> SummedDType(DType input, DType result) {
  GEMOPS_RETURN_IF_ERROR(CheckDType(result));
  // Ints wrap to the same result before or after they are added, and the kernel
  // widens 16-bit floats to float32 as it reads them.
  const bool reads_as_is = KindOf(result) == Kind::kInteger
                               ? !IsFloating(input)
                               : result == DType::kFloat32 && IsHalf(input);
  return reads_as_is ? input : result;
}

ReduceRules SumRules(std::string_view name, const OpKernel& kernel, DType input,
                     std::optional<DType> dtype) {
  return {.name = name,
          .kernel = kernel,
          .result = dtype.value_or(IsFloating(input) ? input : DType::kInt64),
          .follows_out = !dtype.has_value(),
          .compute_dtype = SummedDType};
}

ReduceRules TruthRules(std::string_view name, const OpKernel& kernel,
                       Finish finish, DType input) {
  return {.name = name,
          .kernel = kernel,
          .result = input == DType::kUInt8 ? input : DType::kBool,
          .finish = finish,
          .follows_out = true,
          .compute_dtype = CountForTruth};
}

absl::Status FindIndex(std::string_view name, const OpKernel& kernel,
                       const Stream& stream, const View& input,
                       std::optional<int64_t> dim, bool keepdim,
                       const Output& out) {
  return Reduce({.name = name,
                 .kernel = kernel,
                 .result = DType::kInt64,
                 .needs_elements = true,
                 .compute_dtype = AnyButBool},
                stream, input, dim ? DimSpan(&*dim, 1) : DimSpan(), keepdim,
                {.indices = &out});
}

}  // namespace gemops::reduce
