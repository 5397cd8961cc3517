#include "gemops/fuse/run/vector_calls.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/footprint.h"

namespace gemops::fuse {
namespace {

// Whether no step could tell one length of its vectors from another.
bool IsPointwise(const Function& function) {
  const auto is_pointwise = [](const Function::Step& step) {
    return step.name.empty() || step.name == kInputStep ||
           step.name == kListStep ||
           (step.op != nullptr && step.op->facts.family == Family::kPointwise);
  };
  return std::ranges::all_of(function.steps, is_pointwise);
}

bool IsAlignedVector(const View& view, DType dtype, int64_t length) {
  return view.rank() == 1 && view.sizes()[0] == length &&
         view.strides()[0] == 1 && view.dtype() == dtype &&
         MisalignmentOf(view) == 0;
}

// That of its first tensor, or 0 if it has none.
int64_t LengthOf(const Call& call) {
  for (const Operand& input : call.inputs) {
    if (input.view() != nullptr) return input.view()->numel();
  }
  return 0;
}

bool IsLike(const Call& call, const Call& model, Device device) {
  const int64_t length = LengthOf(call);
  const auto is_like = [&](const Operand& own, const Operand& other) {
    if (own.view() != nullptr && other.view() != nullptr) {
      return CheckStoredView("it", *own.view(), device).ok() &&
             IsAlignedVector(*own.view(), other.view()->dtype(), length);
    }
    if (own.view() != nullptr || other.view() != nullptr) return false;
    const Number number = NumberOf(own.scalar());
    const Number wanted = NumberOf(other.scalar());
    return number.dtype == wanted.dtype && number.bits == wanted.bits;
  };
  return length > 0 && std::ranges::equal(call.inputs, model.inputs, is_like);
}

// Obtains all the calls' outs, one call after another.
absl::StatusOr<std::vector<MutableView>> ObtainOuts(
    const Stream& stream, const Executable& longest,
    absl::Span<const Call> calls) {
  std::vector<TensorSpec> specs;
  specs.reserve(calls.front().outs.size());
  for (size_t i = 0; i < calls.front().outs.size(); ++i) {
    specs.push_back(longest.result(i));
  }
  std::vector<MutableView> outs;
  outs.reserve(calls.size() * specs.size());
  for (const Call& call : calls) {
    for (size_t i = 0; i < specs.size(); ++i) {
      specs[i].sizes[0] = LengthOf(call);
      GEMOPS_DECLARE_OR_RETURN(
          out, ResolveOutput("out", call.outs[i], specs[i], stream));
      outs.push_back(out);
    }
  }
  return outs;
}

// Queues the calls, or else returns kCancelled and queues none.
absl::Status Queue(const Stream& stream, const Executable& longest,
                   absl::Span<const Call> calls,
                   absl::Span<const MutableView> all_outs) {
  const Graph& graph = longest.plan().graph;
  const size_t out_count = graph.results.size();
  std::vector<std::byte*> addresses(calls.size() * graph.nodes.size());
  std::vector<KernelCall> queued;
  queued.reserve(calls.size());
  Footprint footprint;
  for (const Call& call : calls) {
    const int64_t length = LengthOf(call);
    const auto outs = all_outs.subspan(queued.size() * out_count, out_count);
    const absl::Span<std::byte*> buffers(
        &addresses[queued.size() * graph.nodes.size()], graph.nodes.size());
    for (size_t i = 0; i < out_count; ++i) {
      if (!IsAlignedVector(outs[i], graph.results[i].dtype, length)) {
        return absl::CancelledError();
      }
      buffers[graph.results[i].node] = static_cast<std::byte*>(outs[i].data());
      footprint.Add(outs[i], /*is_written=*/true);
    }
    for (const int node : longest.plan().inputs) {
      const View& input =
          *call.inputs[graph.nodes[node].As<InputNode>()->index].view();
      buffers[node] = static_cast<std::byte*>(const_cast<void*>(input.data()));
      // A compiled map loads an element before it stores any result there.
      const auto replaces = [&](const View& out) {
        return out.data() == input.data() && out.dtype() == input.dtype();
      };
      if (std::ranges::none_of(outs, replaces)) {
        footprint.Add(input, /*is_written=*/false);
      }
    }
    queued.push_back({longest.OnlyFusedLaunch()->only_part(), buffers, length});
  }
  if (footprint.HasConflict()) return absl::CancelledError();
  return RunTogetherOnAccelerator(stream, queued, /*needs_second_tier=*/true);
}

}  // namespace

const Call* LongestVectorCall(const Function& function, const Stream& stream,
                              absl::Span<const Call> calls) {
  if (stream.device().is_cpu() || !AcceleratorHasFusedKernels() ||
      calls.size() < 2 || !IsPointwise(function)) {
    return nullptr;
  }
  const Call& longest = *std::ranges::max_element(calls, {}, LengthOf);
  const auto is_like = [&](const Call& call) {
    return IsLike(call, longest, stream.device());
  };
  return LengthOf(longest) > 1 && std::ranges::all_of(calls, is_like) ? &longest
                                                                      : nullptr;
}

absl::Status RunVectorCalls(
    const Stream& stream, const Executable& longest,
    absl::Span<const Call> calls,
    absl::FunctionRef<absl::Status(absl::Span<const Call>)> otherwise) {
  const CompiledLaunch* launch = longest.OnlyFusedLaunch();
  const auto is_vector = [](const SymTensor& result) {
    return result.rank() == 1;
  };
  if (launch == nullptr || launch->kernel().IsSingleOp() ||
      !std::ranges::all_of(longest.plan().graph.results, is_vector)) {
    return otherwise(calls);
  }
  GEMOPS_DECLARE_OR_RETURN(outs, ObtainOuts(stream, longest, calls));
  absl::Status status = Queue(stream, longest, calls, outs);
  if (!absl::IsCancelled(status)) return status;

  const std::vector<Output> obtained(outs.begin(), outs.end());
  std::vector<Call> again;
  for (const auto [inputs, own] : calls) {
    again.push_back({inputs, absl::MakeConstSpan(obtained).subspan(
                                 again.size() * own.size(), own.size())});
  }
  return otherwise(again);
}

}  // namespace gemops::fuse
