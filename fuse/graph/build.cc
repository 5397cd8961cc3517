#include "gemops/fuse/graph/build.h"

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/fuse/graph/builder.h"
#include "gemops/fuse/graph/builtins.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"

namespace gemops::fuse {
namespace {

// A signature has two words for the stream. Then each input has its dtype, its
// rank, and its offset, sizes and strides; or in place of a rank one of these,
// and then its bits.
constexpr int64_t kPlainNumber = -1;
constexpr int64_t kHostElement = -2;  // A 0-dim CPU tensor, for an accelerator.
constexpr size_t kStreamWords = 2;

// Reads a signature's inputs as symbols.
class InputReader {
 public:
  InputReader(ShapeEnv& env, GraphBuilder& builder)
      : env_(env), builder_(builder) {
    while (position_ < kStreamWords) Next().Specialize();
  }

  SymValue Read(int index) {
    const auto dtype = static_cast<DType>(Next().Specialize());
    const int64_t rank = Next().Specialize();
    if (rank == kPlainNumber) return SymNumber{dtype, Next()};
    if (rank == kHostElement) {
      return builder_.Fill({dtype, Next()}, {.dtype = dtype});
    }
    SymTensor input = {.offset = env_.Unify(Next()), .dtype = dtype};
    for (SymDims* dims : {&input.sizes, &input.strides}) {
      for (int i = 0; i < rank; ++i) dims->push_back(env_.Unify(Next()));
    }
    return builder_.Add({InputNode{index}, std::move(input)});
  }

 private:
  SymInt Next() { return env_.Input(position_++); }

  ShapeEnv& env_;
  GraphBuilder& builder_;
  size_t position_ = 0;
};

// pick(list, index). It is not a Builtin, since those get their own copies of
// their arguments, and a list may be long and picked from many times.
absl::StatusOr<SymValue> Pick(const Function::Step& step,
                              const SymValue::List& values) {
  const SymValue::List* list = nullptr;
  SymValue::List shallow;
  for (const size_t each : step.arguments) {
    if (shallow.empty()) list = values[each].list();
    shallow.push_back(values[each].list() ? SymValue::List() : values[each]);
  }
  GEMOPS_RETURN_IF_ERROR(CheckTypes("li", shallow));
  const auto index =
      static_cast<size_t>(shallow[1].number()->bits.Specialize());
  if (index < list->size()) return (*list)[index];
  return absl::OutOfRangeError(
      absl::StrCat("a list of ", list->size(), " has no element ", index));
}

absl::StatusOr<SymValue> BuildStep(GraphBuilder& builder,
                                   const Function::Step& step,
                                   const SymValue::List& values) {
  if (step.name == kPickStep) return Pick(step, values);
  SymValue::List arguments;
  arguments.reserve(step.arguments.size());
  for (const size_t each : step.arguments) arguments.push_back(values[each]);
  builder.StartStep(step.name);
  if (step.builtin != nullptr) {
    if (!step.builtin->types.empty()) {
      GEMOPS_RETURN_IF_ERROR(CheckTypes(step.builtin->types, arguments));
    }
    return step.builtin->build(builder, std::move(arguments));
  }
  if (step.op != nullptr) return builder.Call(*step.op, std::move(arguments));
  return absl::InvalidArgumentError("no op of this name can be fused");
}

// A shape rule: whether a view has each element of a node, without gaps and
// without reversing any dim. Storing the node then stores the view.
absl::StatusOr<Value> CoversNode(const StepArguments& arguments) {
  const View view = arguments.view(0);
  const bool covers = arguments[0].tensor()->offset == 0 &&
                      view.numel() == arguments.view(1).numel() &&
                      IsDense(view) && view.lowest() == view.data();
  return Number{DType::kBool, covers ? 1 : 0};
}

// Each result needs a node of its own, or else is copied into one.
absl::Status AddResults(GraphBuilder& builder, const Function& function,
                        const SymValue::List& values, Graph& graph) {
  builder.StartStep("copy");
  std::vector<bool> is_taken(graph.nodes.size());
  for (const size_t step : function.results) {
    const SymTensor* result = values[step].tensor();
    if (result == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("result ", graph.results.size(), " is not a tensor"));
    }
    const Node& node = builder.NodeOf(*result);
    GEMOPS_DECLARE_OR_RETURN(covers,
                             builder.Apply(CoversNode, {*result, node.result}));
    if (!node.As<InputNode>() && !is_taken[result->node] &&
        covers.number()->bits != 0) {
      is_taken[result->node] = true;
      graph.results.push_back(*result);
    } else {
      GEMOPS_DECLARE_OR_RETURN(layout, builder.Apply(LayoutLike, {*result}));
      graph.results.push_back(builder.Copy(*result, *layout.tensor()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNodeCount(const Graph& graph) {
  if (std::ssize(graph.nodes) < kMaxNodes) return absl::OkStatus();
  return absl::ResourceExhaustedError("there are over a million tensors");
}

}  // namespace

// Flattened, since every call appends its words one at a time.
[[gnu::flatten]] absl::Status Sign(const Stream& stream,
                                   absl::Span<const Operand> inputs,
                                   Signature& signature) {
  const Device device = stream.device();
  signature = {device.is_cpu() ? -1 : device.index(),
               StreamInternals::has_gpu_strides(stream)};
  const auto add_number = [&](const Number& number, int64_t kind) {
    signature.insert(signature.end(),
                     {static_cast<int64_t>(number.dtype), kind, number.bits});
  };
  for (const Operand& input : inputs) {
    const View* view = input.view();
    if (view == nullptr) {
      add_number(NumberOf(input.scalar()), kPlainNumber);
      continue;
    }
    const bool is_host_element =
        view->rank() == 0 && view->device().is_cpu() && !device.is_cpu();
    absl::Status status = is_host_element
                              ? CheckView("it", *view, Device::Cpu())
                              : CheckStoredView("it", *view, device);
    if (status.ok() && view->byte_span() >= kMaxBytes) {
      status = absl::ResourceExhaustedError("it spans a terabyte or more");
    }
    if (!status.ok()) {
      return Named(absl::StrCat("input ", &input - inputs.data()), status);
    }
    if (is_host_element) {
      add_number(NumberAt(view->data(), view->dtype()), kHostElement);
      continue;
    }
    signature.push_back(static_cast<int64_t>(view->dtype()));
    signature.push_back(view->rank());
    signature.push_back(MisalignmentOf(*view));
    for (const int64_t size : view->sizes()) signature.push_back(size);
    for (const int64_t stride : view->strides()) signature.push_back(stride);
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> BuildGraph(const Function& function, const Stream& stream,
                                 const Signature& signature,
                                 GraphOptions options) {
  Graph graph = {std::make_unique<ShapeEnv>(signature, options.unifies)};
  GraphBuilder builder(stream, options.fuses, graph);
  SymValue::List values;
  values.reserve(function.steps.size());
  for (InputReader reader(*graph.env, builder);
       values.size() < function.input_count;) {
    values.push_back(reader.Read(static_cast<int>(values.size())));
  }
  GEMOPS_RETURN_IF_ERROR(CheckNodeCount(graph));

  for (int number = 0; values.size() < function.steps.size();) {
    const Function::Step& step = function.steps[values.size()];
    if (step.name.empty()) {
      values.push_back(step.literal);
      continue;
    }
    number += step.name != kListStep;
    absl::StatusOr<SymValue> value = BuildStep(builder, step, values);
    absl::Status status = value.ok() ? CheckNodeCount(graph) : value.status();
    if (!status.ok()) {
      if (!status.message().starts_with(step.name)) {
        status = Named(step.name, status);
      }
      return Named(absl::StrCat("step ", number), status);
    }
    values.push_back(*std::move(value));
  }
  GEMOPS_RETURN_IF_ERROR(AddResults(builder, function, values, graph));
  GEMOPS_RETURN_IF_ERROR(CheckNodeCount(graph));
  return graph;
}

}  // namespace gemops::fuse
