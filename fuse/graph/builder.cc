#include "gemops/fuse/graph/builder.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/fuse/graph/reduction.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/promote.h"
#include "gemops/table/table.h"

namespace gemops::fuse {
namespace {

// A value as two lists of words. A plan needs the same structure in every call,
// and takes the integers as symbols.
struct Flattened {
  absl::Status Add(const Value& value) {
    structure.push_back(static_cast<int64_t>(value.index()));
    if (const TensorRef* tensor = value.tensor()) {
      const View view = Placeholder(*tensor);
      GEMOPS_RETURN_IF_ERROR(view.Validate());
      if (view.byte_span() >= kMaxBytes) {
        return absl::ResourceExhaustedError(
            "a tensor spans a terabyte or more");
      }
      structure.insert(
          structure.end(),
          {tensor->node, static_cast<int64_t>(tensor->dtype), tensor->rank()});
      integers.push_back(tensor->offset);
      integers.insert(integers.end(), tensor->sizes.begin(),
                      tensor->sizes.end());
      integers.insert(integers.end(), tensor->strides.begin(),
                      tensor->strides.end());
    } else if (const Number* number = value.number()) {
      structure.push_back(static_cast<int64_t>(number->dtype));
      integers.push_back(number->bits);
    } else if (value.list()) {
      structure.push_back(std::ssize(*value.list()));
      for (const Value& each : *value.list()) GEMOPS_RETURN_IF_ERROR(Add(each));
    }
    return absl::OkStatus();
  }

  absl::InlinedVector<int64_t, 16> structure;
  absl::InlinedVector<int64_t, 32> integers;
};

// The reverse: `value`, with the symbols from `next` on for its integers.
SymValue Unflatten(const Value& value, const SymInt*& next, ShapeEnv& env) {
  if (const TensorRef* hint = value.tensor()) {
    SymTensor tensor = {hint->node, env.Unify(*next++), hint->dtype};
    for (SymDims* dims : {&tensor.sizes, &tensor.strides}) {
      for (int i = 0; i < hint->rank(); ++i) {
        dims->push_back(env.Unify(*next++));
      }
    }
    return tensor;
  }
  if (value.number()) return SymNumber{value.number()->dtype, *next++};
  SymValue::List list;
  for (const Value& each : *value.list()) {
    list.push_back(Unflatten(each, next, env));
  }
  return list;
}

// The parts of an inference that sizes and numbers may change: the result's
// layout, then a map's operands and parameters, a gather's views and bounds, or
// a paste's background and then each part with its start.
Value VaryingPartsOf(const Inference& inference) {
  Value::List parts = {LayoutOf(inference.result)};
  if (const auto* map = std::get_if<MapCall>(&inference.call)) {
    for (const std::variant<View, Scalar>& operand : map->operands) {
      if (const auto* view = std::get_if<View>(&operand)) {
        parts.emplace_back(TensorAt(*view));
      } else {
        parts.emplace_back(NumberOf(std::get<Scalar>(operand)));
      }
    }
    for (int i = 0; i < map->arithmetic.parameter_count; ++i) {
      parts.emplace_back(Number{Widened(map->arithmetic.dtype),
                                std::bit_cast<int64_t>(map->parameters[i])});
    }
  } else if (const auto* gather = std::get_if<GatherCall>(&inference.call)) {
    parts.insert(parts.end(), {TensorAt(gather->table), TensorAt(gather->index),
                               Number{DType::kInt64, gather->size},
                               Number{DType::kInt64, gather->stride}});
  } else if (const auto* paste = std::get_if<PasteCall>(&inference.call)) {
    parts.emplace_back(NumberOf(paste->background));
    for (const auto& [source, start] : paste->parts) {
      parts.emplace_back(TensorAt(source));
      for (const int64_t each : start) {
        parts.emplace_back(Number{DType::kInt64, each});
      }
    }
  }
  return parts;
}

// The rest of an inference, which must be the same in every call of a plan.
struct FixedParts {
  explicit FixedParts(const Inference& inference)
      : kind(inference.call.index()) {
    if (const auto* map = std::get_if<MapCall>(&inference.call)) {
      arithmetic = map->arithmetic;
    } else if (const auto* reduce = std::get_if<ReduceCall>(&inference.call)) {
      dims = reduce->reduced;
    } else if (const auto* concat = std::get_if<ConcatCall>(&inference.call)) {
      dims.set(concat->dim);
    }
  }
  bool operator==(const FixedParts&) const = default;

  size_t kind;
  Arithmetic arithmetic;
  std::bitset<kMaxRank> dims;
};

void CollectTensors(const SymValue::List& values,
                    std::vector<SymTensor>& tensors) {
  for (const SymValue& value : values) {
    if (value.tensor()) tensors.push_back(*value.tensor());
    if (value.list()) CollectTensors(*value.list(), tensors);
  }
}

void MakeConcat(int dim, Node& node) {
  std::erase_if(node.operands, [](const SymTensor& operand) {
    return ProductOf(operand.sizes) == 0;
  });
  ConcatNode concat = {dim};
  for (SymInt end = 0; const SymTensor& operand : node.operands) {
    concat.ends.push_back(end += operand.sizes[dim]);
  }
  node.kind = std::move(concat);
}

void MakePaste(const SymValue::List& inferred, Node& node) {
  const auto& [dtype, bits] = *inferred[1].number();
  PasteNode& paste = node.kind.emplace<PasteNode>(
      PasteNode{{}, bits.Convert(dtype, node.result.dtype)});
  node.operands.clear();
  for (const SymValue& each : absl::MakeSpan(inferred).subspan(2)) {
    if (each.tensor()) {
      node.operands.push_back(*each.tensor());
      paste.starts.emplace_back();
    } else {
      paste.starts.back().push_back(each.number()->bits);
    }
  }
}

}  // namespace

absl::StatusOr<SymValue> GraphBuilder::Apply(ShapeRule rule,
                                             SymValue::List arguments) {
  const auto function = [rule](const Stream&, const Value::List& values) {
    return rule(StepArguments(values));
  };
  GEMOPS_DECLARE_OR_RETURN(
      hint, function(stream_, Evaluate(arguments, Bindings::Hints())));
  return Symbolize(hint, function, std::move(arguments));
}

absl::StatusOr<SymValue> GraphBuilder::Call(const Op& op,
                                            SymValue::List arguments) {
  return AddCall(op, std::move(arguments), fuses_);
}

absl::StatusOr<SymValue> GraphBuilder::CallUnfused(const Op& op,
                                                   SymValue::List arguments) {
  return AddCall(op, std::move(arguments), /*fuses=*/false);
}

SymTensor GraphBuilder::Fill(const SymNumber& number, SymTensor layout) {
  if (IsStorageOnly(layout.dtype)) {
    return Copy(Fill(number, {.dtype = DType::kFloat32}), std::move(layout));
  }
  const SymInt bits = number.bits.Convert(number.dtype, layout.dtype);
  if (fuses_) return Add({FillNode{bits}, std::move(layout)});
  SymValue::List sizes;
  for (const SymInt& size : layout.sizes) sizes.emplace_back(Integer(size));
  OpCall call = {
      &OpNamed("fill"),
      {SymNumber{layout.dtype, bits}, std::move(sizes), layout.dtype}};
  return AddUnfused(std::move(call), std::move(layout));
}

SymTensor GraphBuilder::Copy(const SymTensor& source, SymTensor layout) {
  const DType from = source.dtype;
  const DType to = layout.dtype;
  if (!fuses_) {
    return AddUnfused({&OpNamed("copy"), {source, to}}, std::move(layout));
  }
  Node node = {CopyNode(), std::move(layout), {source}};
  if (from != to && (IsStorageOnly(from) || IsStorageOnly(to))) {
    node.kind = MapNode{Float8Conversion(from, to)};
  }
  return Add(std::move(node));
}

SymTensor GraphBuilder::Iota(SymTensor layout) {
  OpCall call = {&OpNamed("arange"), {Integer(0), Integer(layout.sizes[0])}};
  const SymTensor result = AddUnfused(std::move(call), std::move(layout));
  // A CPU loads a vector of indices from its cache as fast as it computes one.
  if (fuses_ && !stream_.device().is_cpu()) {
    graph_.nodes.back().kind = IotaNode();
  }
  return result;
}

absl::StatusOr<SymTensor> GraphBuilder::Cast(const SymTensor& source,
                                             DType dtype) {
  if (source.dtype == dtype) return source;
  GEMOPS_DECLARE_OR_RETURN(layout, Apply(LayoutLike, {source, dtype}));
  return Copy(source, *layout.tensor());
}

SymTensor GraphBuilder::Add(Node node) {
  node.name = name_;
  node.result.node = static_cast<int>(graph_.nodes.size());
  return graph_.nodes.emplace_back(std::move(node)).result;
}

SymTensor GraphBuilder::Relayout(SymTensor layout) {
  SymTensor& result = graph_.nodes.back().result;
  layout.node = result.node;
  return result = std::move(layout);
}

absl::StatusOr<SymValue> GraphBuilder::Symbolize(const Value& hint,
                                                 Function function,
                                                 SymValue::List arguments) {
  Flattened flat;
  GEMOPS_RETURN_IF_ERROR(flat.Add(hint));
  const std::vector<SymInt> symbols = graph_.env->Call(
      [function = std::move(function), arguments = std::move(arguments),
       structure = flat.structure](const Stream& stream,
                                   const Bindings& bindings,
                                   absl::Span<int64_t> results) {
        const absl::StatusOr<Value> value =
            function(stream, Evaluate(arguments, bindings));
        Flattened again;
        if (!value.ok() || !again.Add(*value).ok() ||
            again.structure != structure) {
          return false;
        }
        std::ranges::copy(again.integers, results.begin());
        return true;
      },
      flat.integers);
  const SymInt* next = symbols.data();
  return Unflatten(hint, next, *graph_.env);
}

absl::StatusOr<SymValue> GraphBuilder::AddCall(const Op& op,
                                               SymValue::List arguments,
                                               bool fuses) {
  GEMOPS_DECLARE_OR_RETURN(
      hint, InferOn(op, stream_, Evaluate(arguments, Bindings::Hints())));
  const auto infer_again =
      [&op, fixed = FixedParts(hint)](
          const Stream& stream,
          const Value::List& values) -> absl::StatusOr<Value> {
    GEMOPS_DECLARE_OR_RETURN(inference, InferOn(op, stream, values));
    if (FixedParts(inference) == fixed) return VaryingPartsOf(inference);
    return absl::FailedPreconditionError("the op chooses another kernel");
  };
  GEMOPS_DECLARE_OR_RETURN(
      parts, Symbolize(VaryingPartsOf(hint), infer_again, arguments));
  const SymValue::List& inferred = *parts.list();
  SymTensor layout = *inferred[0].tensor();

  const auto* map = std::get_if<MapCall>(&hint.call);
  if (map != nullptr && fuses) return AddMap(*map, inferred);
  if (map != nullptr && op.outputs == 2) {
    const SymTensor first = AddUnfused({&op, arguments}, layout);
    layout.dtype = map->second_dtype;
    return SymValue::List{first,
                          AddUnfused({&op, std::move(arguments), 1}, layout)};
  }
  const auto* reduce = std::get_if<ReduceCall>(&hint.call);
  if (reduce != nullptr && fuses) {
    GEMOPS_DECLARE_OR_RETURN(
        totals, AddReduction(*this, *reduce, *arguments[0].tensor(), layout));
    if (totals) return *totals;
  }

  // The others can always fall back on their own kernels.
  SymTensor result = AddUnfused({&op, std::move(arguments)}, layout);
  if (!fuses) return result;
  Node& node = graph_.nodes.back();
  const auto* concat = std::get_if<ConcatCall>(&hint.call);
  if (concat != nullptr && !IsStorageOnly(result.dtype)) {
    MakeConcat(concat->dim, node);
  } else if (const auto* gather = std::get_if<GatherCall>(&hint.call)) {
    node.kind = GatherNode{inferred[3].number()->bits,
                           inferred[4].number()->bits, gather->wraps};
    node.operands = {*inferred[1].tensor(), *inferred[2].tensor()};
  } else if (std::holds_alternative<PasteCall>(hint.call)) {
    MakePaste(inferred, node);
  } else if (const auto* product = std::get_if<ProductCall>(&hint.call)) {
    node.kind = ProductNode{PlaceOf(product->work.input.data).node};
  }
  return result;
}

SymValue GraphBuilder::AddMap(const MapCall& call,
                              const SymValue::List& inferred) {
  MapNode map = {call.arithmetic};
  std::vector<SymTensor> operands;
  for (const SymValue& part : absl::MakeSpan(inferred).subspan(1)) {
    if (operands.size() == call.operands.size()) {
      map.parameters.push_back(part.number()->bits);
    } else if (part.tensor()) {
      operands.push_back(*part.tensor());
    } else {
      operands.push_back(Fill(
          *part.number(), {.dtype = call.arithmetic.read_as[operands.size()]}));
    }
  }
  SymTensor layout = *inferred[0].tensor();
  SymTensor first = Add({map, layout, operands});
  if (call.arithmetic.outputs == 1) return first;
  map.output = 1;
  layout.dtype = call.second_dtype;
  return SymValue::List{first, Add({map, layout, operands})};
}

SymTensor GraphBuilder::AddUnfused(OpCall call, SymTensor layout) {
  Node node = {UnfusedNode(), std::move(layout), {}, std::move(call)};
  CollectTensors(node.call.arguments, node.operands);
  return Add(std::move(node));
}

absl::StatusOr<Inference> InferOn(const Op& op, const Stream& stream,
                                  const Value::List& values) {
  OpArguments arguments;
  GEMOPS_RETURN_IF_ERROR(
      arguments.Read(op, values, [&](const TensorRef& tensor) {
        return Placeholder(tensor, stream.device());
      }));
  return Infer(op, stream, arguments.data());
}

const Op& OpNamed(std::string_view name) { return *FindOp(name); }

absl::StatusOr<Value> LayoutLike(const StepArguments& arguments) {
  TensorSpec spec = SpecLike(arguments.view());
  spec.dtype = arguments.dtype(1, spec.dtype);
  return LayoutOf(spec);
}

}  // namespace gemops::fuse
