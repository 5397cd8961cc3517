// Python enters a graph through a TorchScript operator. PyTorch then converts
// the arguments and lets go of the interpreter's lock, and no dispatch mode
// takes the graph for an op.

#include "graph.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/stack.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace gemops::adapter {

Block::Block(const c10::IValue& description) {
  for (const c10::IValue& each : PartsOf(description)) {
    const auto parts = PartsOf(each);
    const auto make = parts[0].toBool() ? MakeFusedCall : MakeOpCall;
    entries_.push_back({make(parts[1]), IntsOf(parts[2])});
  }
}

void Block::Run(Slots& slots) const {
  for (const Entry& entry : entries_) {
    entry.instruction->Run(slots);
    for (const int64_t slot : entry.spent) slots[slot] = c10::IValue();
  }
}

namespace {

// Its tensor inputs have the first slots, and its numbers the next.
struct Graph {
  int64_t slot_count;
  Block body;
  std::vector<int64_t> results;
};

// Tensors that Python has let go of, so that the graph can free them early.
thread_local Slots held_tensors;

void OpenGraph(torch::jit::Stack& stack) {
  const c10::IValue description = torch::jit::pop(stack);
  const auto parts = PartsOf(description);
  stack.emplace_back(reinterpret_cast<int64_t>(
      new Graph{parts[0].toInt(), Block(parts[1]), IntsOf(parts[2])}));
}

void CloseGraph(torch::jit::Stack& stack) {
  delete reinterpret_cast<Graph*>(torch::jit::pop(stack).toInt());
}

void HoldTensors(torch::jit::Stack& stack) {
  held_tensors = torch::jit::pop(stack).toListRef().vec();
}

void RunGraph(torch::jit::Stack& stack) {
  const auto arguments = torch::jit::last(stack, 3);
  const Graph& graph = *reinterpret_cast<const Graph*>(arguments[0].toInt());
  Slots slots = std::exchange(held_tensors, {});
  if (!arguments[1].isNone()) slots = arguments[1].toListRef().vec();
  for (const c10::IValue& number : arguments[2].toListRef())
    slots.push_back(number);
  slots.resize(graph.slot_count);
  torch::jit::drop(stack, 3);
  {
    // The graph has its own gradients and casts. A view that it saves for them
    // still shares its base's version, so that a later write is noticed.
    const at::AutoDispatchBelowAutograd no_autograd;
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(
        c10::autocast_dispatch_keyset);
    graph.body.Run(slots);
  }
  Slots results;
  for (const int64_t slot : graph.results) results.push_back(slots[slot]);
  stack.emplace_back(c10::ivalue::Tuple::create(std::move(results)));
}

// Whether the span of memory of a written tensor meets that of any other.
void Overlap(torch::jit::Stack& stack) {
  struct Span {
    uintptr_t begin;
    uintptr_t end;
    bool is_written;
  };
  std::vector<Span> spans;
  for (const bool is_written : {false, true}) {
    const c10::IValue list = torch::jit::pop(stack);
    for (const c10::IValue& each : list.toListRef()) {
      const at::Tensor& tensor = each.toTensor();
      if (tensor.numel() == 0 || !tensor.has_storage()) continue;
      // FSDP frees a parameter's memory between its uses.
      const auto base = reinterpret_cast<uintptr_t>(tensor.storage().data());
      if (base == 0) continue;
      const size_t bytes = at::detail::computeStorageNbytes(
          tensor.sizes(), tensor.strides(), tensor.itemsize());
      const uintptr_t begin =
          base + tensor.storage_offset() * tensor.itemsize();
      spans.push_back({begin, begin + bytes, is_written});
    }
  }
  std::ranges::sort(spans, {}, &Span::begin);
  uintptr_t end_of_any = 0;
  uintptr_t end_of_written = 0;
  bool found = false;
  for (const Span& span : spans) {
    found |= span.begin < (span.is_written ? end_of_any : end_of_written);
    end_of_any = std::max(end_of_any, span.end);
    if (span.is_written) end_of_written = std::max(end_of_written, span.end);
  }
  stack.emplace_back(found);
}

torch::jit::Operator Entry(const char* schema,
                           void (*run)(torch::jit::Stack&)) {
  return {schema, torch::jit::Operation(run),
          c10::AliasAnalysisKind::CONSERVATIVE};
}

const torch::jit::RegisterOperators entries({
    Entry("gemops::open_graph(Any description) -> int", OpenGraph),
    Entry("gemops::close_graph(int graph) -> ()", CloseGraph),
    Entry("gemops::overlap(Tensor[] written, Tensor[] others) -> bool",
          Overlap),
    Entry("gemops::hold(Tensor[] tensors) -> ()", HoldTensors),
    Entry("gemops::run_graph(int graph, Tensor[]? tensors, Scalar[] numbers) "
          "-> Any",
          RunGraph),
});

}  // namespace
}  // namespace gemops::adapter
