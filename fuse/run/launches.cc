#include "gemops/fuse/run/launches.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/matvec/engine.h"
#include "gemops/fuse/graph/builder.h"
#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

// Runs a node's op on its own kernel.
CompiledKernel CompileUnfused(const Node& node, const Bindings& bindings) {
  return [&call = node.call, values = Evaluate(node.call.arguments, bindings),
          result = Evaluate(node.result, bindings)](const Stream& stream,
                                                    Buffers buffers) {
    const auto locate = [&](const TensorRef& tensor) {
      return ViewIn(buffers, tensor, stream.device());
    };
    OpArguments arguments;
    GEMOPS_RETURN_IF_ERROR(arguments.Read(*call.op, values, locate));
    const MutableView out = locate(result);
    // An op with two outputs is called once for each that is needed.
    std::optional<Tensor> unwanted;
    const auto discard =
        [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
      GEMOPS_DECLARE_OR_RETURN(tensor, Tensor::Empty(stream, spec));
      return MutableView(unwanted.emplace(std::move(tensor)));
    };
    Output outputs[] = {discard, discard};
    outputs[call.output] = out;
    return call.op->run(stream, arguments.data(), outputs);
  };
}

CompiledKernel Compile(const Kernel& kernel, const Stream& stream) {
  if (kernel.IsSingleOp()) return CompileStepwise(kernel);
  return stream.device().is_cpu() ? CompileForCpu(kernel)
                                  : CompileForAccelerator(kernel, stream);
}

std::string DescribeKernel(const Kernel& kernel) {
  constexpr std::string_view kTraversals[] = {"map", "rows", "columns"};
  std::vector<std::string_view> steps;
  for (const Instruction& each : kernel.instructions) {
    if (each.computes() || each.opcode == Opcode::kReduce) {
      steps.push_back(each.name);
    }
  }
  if (steps.empty()) steps.emplace_back("copy");
  return absl::StrCat(
      kTraversals[static_cast<int>(kernel.traversal)],
      kernel.column_piece > 0 ? " and columns " : " ",
      DimsToString(Dims(kernel.sizes.rbegin(), kernel.sizes.rend())), ": ",
      absl::StrJoin(steps, " "));
}

// Turns a matrix's placeholder into an offset, and returns its node.
int ToOffset(matvec::Matrix<const std::byte>& matrix) {
  const auto [node, offset] = PlaceOf(matrix.data);
  matrix.data = reinterpret_cast<const std::byte*>(offset);
  return node;
}

Products EvaluateProduct(const Node& node, const Bindings& bindings,
                         const Stream& stream) {
  // The plan's guards have made sure that this is what the op infers.
  Products one = {
      std::get<ProductCall>(InferOn(*node.call.op, stream,
                                    Evaluate(node.call.arguments, bindings))
                                ->call)
          .work,
      0,
      {}};
  matvec::Product& product = one.work.products[0];
  const int64_t size = SizeOf(one.work.dtype);
  product.out = {nullptr, product.outputs * size, size};
  one.input = ToOffset(one.work.input);
  one.nodes[0] = {ToOffset(product.weight), ToOffset(product.scales),
                  ToOffset(product.bias), node.result.node};
  return one;
}

}  // namespace

MutableView ViewIn(Buffers buffers, const TensorRef& tensor, Device device) {
  return {CountOf(tensor.sizes) == 0 ? nullptr
                                     : buffers[tensor.node] + tensor.offset,
          tensor.dtype, tensor.sizes, tensor.strides, device};
}

std::vector<Products> EvaluateProducts(const Graph& graph,
                                       const std::vector<int>& nodes,
                                       const Bindings& bindings,
                                       const Stream& stream) {
  std::vector<Products> all;
  for (const int node : nodes) {
    const Products one = EvaluateProduct(graph.nodes[node], bindings, stream);
    if (all.empty() || !all.back().Absorb(one)) all.push_back(one);
  }
  return all;
}

CompiledLaunch::CompiledLaunch(const Graph& graph,
                               const ScheduledLaunch& scheduled, bool is_first,
                               bool may_share, const Bindings& bindings,
                               const Stream& stream)
    : graph_(graph), scheduled_(scheduled) {
  if (!scheduled.kernel.instructions.empty()) {
    kernel_ = Evaluate(scheduled.kernel, bindings);
  }
  if (scheduled.is_fused()) {
    // An op's own kernel cannot share its launch.
    parts_.push_back(may_share ? CompileForAccelerator(kernel_, stream)
                               : Compile(kernel_, stream));
  } else if (scheduled.products.empty()) {
    parts_.push_back(
        CompileUnfused(graph.nodes[scheduled.unfused_node], bindings));
  } else {
    if (!scheduled.prologue.instructions.empty()) {
      prologue_ = Evaluate(scheduled.prologue, bindings);
    }
    products_ = EvaluateProducts(graph, scheduled.products, bindings, stream);
    CompileProducts(is_first, stream);
  }
}

void CompiledLaunch::CompileProducts(bool is_first, const Stream& stream) {
  const AroundProducts around = {
      prologue_.instructions.empty() ? nullptr : &prologue_,
      kernel_.instructions.empty() ? nullptr : &kernel_};
  if (products_.size() == 1 && !stream.device().is_cpu()) {
    inlined_ = Inlinable(products_.front(), around);
  }

  if (around.prologue != inlined_.prologue) {
    parts_.push_back(Compile(prologue_, stream));
  }
  for (Products& products : products_) {
    const auto is_input = [&](const Products::Nodes& nodes) {
      return graph_.nodes[nodes.weight].As<InputNode>() != nullptr;
    };
    products.has_settled_weights =
        (!is_first || !parts_.empty()) &&
        std::all_of(products.nodes, products.nodes + products.work.count,
                    is_input);
    if (stream.device().is_cpu()) {
      parts_.emplace_back([&products](const Stream& own, Buffers buffers) {
        return matvec::RunOnCpu(own, products.In(buffers));
      });
    } else {
      parts_.push_back(CompileForAccelerator(products, inlined_, stream));
    }
  }
  if (around.epilogue != inlined_.epilogue) {
    parts_.push_back(Compile(kernel_, stream));
  }
}

absl::Status CompiledLaunch::Run(const Stream& stream, Buffers buffers) const {
  for (const CompiledKernel& part : parts_) {
    GEMOPS_RETURN_IF_ERROR(part(stream, buffers));
  }
  return absl::OkStatus();
}

std::string CompiledLaunch::Describe() const {
  if (scheduled_.is_fused()) return DescribeKernel(kernel_);
  if (products_.empty()) {
    return absl::StrCat("whole: ",
                        graph_.nodes[scheduled_.unfused_node].call.op->name);
  }
  const auto joint = [](const Kernel* inlined) {
    return inlined != nullptr ? " + " : ", then ";
  };
  std::string text;
  if (!prologue_.instructions.empty()) {
    text = DescribeKernel(prologue_) + joint(inlined_.prologue);
  }
  for (const Products& products : products_) {
    const matvec::Work& work = products.work;
    absl::StrAppend(&text, &products != products_.data() ? joint(nullptr) : "",
                    "products [", work.rows, ", ", work.inputs, "]:");
    for (int i = 0; i < work.count; ++i) {
      absl::StrAppend(&text, " ", graph_.nodes[products.nodes[i].out].name);
    }
  }
  if (!kernel_.instructions.empty()) {
    absl::StrAppend(&text, joint(inlined_.epilogue), DescribeKernel(kernel_));
  }
  return text;
}

}  // namespace gemops::fuse
