// Python enters the graph runner, and updates an optimizer's parameters,
// through the custom ops `torch.ops.gemops.*`. PyTorch converts their arguments
// and releases the GIL, so the adapter needs nothing of Python's and serves
// every version of it.

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "donation.h"
#include "replayer.h"
#include "runner.h"
#include "tensors.h"
#include "update_in_place.h"

namespace gemops::adapter {
namespace {

// It is described as (the number of slots, a block, the results' slots, the
// options of replay or None). Its tensor inputs have the first slots, and its
// numbers the next.
struct GraphRunner {
  explicit GraphRunner(Fields fields)
      : slot_count(fields[0].toInt()),
        body(fields[1]),
        results(IntsOf(fields[2])) {
    if (fields[3].isNone()) return;
    replay_options.emplace(FieldsOf(fields[3]), slot_count);
    replayer = MakeReplayer(body.entries(), *replay_options);
  }

  void Run(Slots& slots) const {
    replayer != nullptr ? replayer->Run(slots) : body.Run(slots);
  }

  const int64_t slot_count;
  const Block body;
  const std::vector<int64_t> results;
  std::optional<ReplayOptions> replay_options;
  std::unique_ptr<Node> replayer;
};

// Python keeps a call's arguments alive until the call returns. So that a graph
// can free its inputs earlier, Python hands them over here first, drops its own
// references, and then runs the graph without passing them.
thread_local Slots held_tensors;

c10::IValue Pop(c10::Stack& stack) {
  c10::IValue last = std::move(stack.back());
  stack.pop_back();
  return last;
}

void OpenGraph(const c10::OperatorHandle&, c10::Stack* stack) {
  const c10::IValue description = Pop(*stack);
  stack->emplace_back(
      reinterpret_cast<int64_t>(new GraphRunner(FieldsOf(description))));
}

void CloseGraph(const c10::OperatorHandle&, c10::Stack* stack) {
  delete reinterpret_cast<GraphRunner*>(Pop(*stack).toInt());
}

void HoldTensors(const c10::OperatorHandle&, c10::Stack* stack) {
  held_tensors = Pop(*stack).toListRef().vec();
  ViewLoansAnew(held_tensors);
}

// Takes a call's inputs off the stack, or the held ones if it has no tensors.
Slots PopInputs(c10::Stack& stack, size_t slot_count) {
  const c10::IValue numbers = Pop(stack);
  const c10::IValue tensors = Pop(stack);
  Slots slots = std::exchange(held_tensors, {});
  if (!tensors.isNone()) slots.clear();
  slots.reserve(slot_count);
  for (const c10::IValue* list : {&tensors, &numbers}) {
    if (list->isNone()) continue;
    const c10::ArrayRef<c10::IValue> values = list->toListRef();
    slots.insert(slots.end(), values.begin(), values.end());
  }
  slots.resize(slot_count);
  return slots;
}

void RunGraph(const c10::OperatorHandle&, c10::Stack* stack) {
  const auto& graph =
      *reinterpret_cast<const GraphRunner*>(stack->end()[-3].toInt());
  Slots slots = PopInputs(*stack, graph.slot_count);
  {
    // The graph has its own gradients and casts. A view that it saves for them
    // still shares its base's version, so that a later write is noticed.
    const at::AutoDispatchBelowAutograd no_autograd;
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(
        c10::autocast_dispatch_keyset);
    graph.Run(slots);
  }
  // On its way to Python, a tuple would build the full type of each tensor.
  c10::impl::GenericList results(c10::AnyType::get());
  results.reserve(graph.results.size());
  for (const int64_t slot : graph.results) results.push_back(slots[slot]);
  stack->back() = std::move(results);
}

// Whether the span of memory of a written tensor meets that of any other.
void Overlap(const c10::OperatorHandle&, c10::Stack* stack) {
  struct Span {
    uintptr_t begin;
    uintptr_t end;
    bool is_written;
  };
  std::vector<Span> spans;
  for (const bool is_written : {false, true}) {
    const c10::IValue list = Pop(*stack);
    for (const c10::IValue& each : list.toListRef()) {
      const at::Tensor& tensor = each.toTensor();
      if (tensor.numel() == 0 || !tensor.has_storage()) continue;
      // FSDP frees a parameter's memory between its uses.
      if (tensor.storage().data() == nullptr) continue;
      const auto begin = reinterpret_cast<uintptr_t>(AddressOf(tensor));
      spans.push_back({begin, begin + SpanOf(tensor), is_written});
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
  stack->emplace_back(found);
}

void UpdateInPlaceBoxed(const c10::OperatorHandle&, c10::Stack* stack) {
  constexpr size_t kCount = 6;
  const auto given = c10::ArrayRef(*stack).slice(stack->size() - kCount);
  const int64_t done = UpdateInPlace(
      {given[0].toStringRef(), given[1].toListRef(), given[2].toListRef(),
       given[3].toListRef(), given[4].toListRef(), given[5]});
  stack->resize(stack->size() - kCount);
  stack->emplace_back(done);
}

// Defines an op that goes straight to its kernel. Dispatch modes, autograd and
// the transforms never see the op itself, only the ops that its kernel calls.
template <c10::BoxedKernel::BoxedKernelFunction* kKernel>
void DefineTransparentOp(torch::Library& library, const std::string& name,
                         const char* signature) {
  using c10::DispatchKey;
  library.def((name + signature).c_str());
  library.impl(
      name.c_str(),
      torch::dispatch(DispatchKey::CompositeImplicitAutograd,
                      torch::CppFunction::makeFromBoxedFunction<kKernel>()));
  // That kernel serves the keys that exist for each back end. Skip the others.
  for (int i = static_cast<int>(DispatchKey::Dense);
       i < static_cast<int>(DispatchKey::EndOfFunctionalityKeys); ++i) {
    const auto key = static_cast<DispatchKey>(i);
    if (c10::isPerBackendFunctionalityKey(key)) continue;
    library.impl(name.c_str(),
                 torch::dispatch(key, torch::CppFunction::makeFallthrough()));
  }
}

// The library is never destroyed, since other threads may call its ops while
// the process exits.
[[maybe_unused]] const torch::Library* const runner_library =
    []() -> torch::Library* {
  // Two threads that cannot use the cache may each load a copy of the adapter.
  if (c10::Dispatcher::singleton().findSchema({"gemops::run_graph", ""})) {
    return nullptr;
  }
  auto& ops = *new torch::Library(torch::Library::FRAGMENT, "gemops",
                                  std::nullopt, __FILE__, __LINE__);
  DefineTransparentOp<OpenGraph>(ops, "open_graph", "(Any description) -> int");
  DefineTransparentOp<CloseGraph>(ops, "close_graph", "(int graph) -> ()");
  DefineTransparentOp<HoldTensors>(ops, "hold", "(Tensor[] tensors) -> ()");
  DefineTransparentOp<Overlap>(ops, "overlap",
                               "(Tensor[] written, Tensor[] others) -> bool");
  DefineTransparentOp<RunGraph>(
      ops, "run_graph",
      "(int graph, Tensor[]? tensors, Scalar[]? numbers) -> Any");
  DefineTransparentOp<UpdateInPlaceBoxed>(
      ops, "update_in_place",
      "(str text, Tensor[][] tensors, Scalar[] numbers, "
      "int[] written, Tensor[] counts, Tensor? next_count) -> int");
  return &ops;
}();

}  // namespace
}  // namespace gemops::adapter
