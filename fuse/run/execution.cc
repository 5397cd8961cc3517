// One run of an executable: where each buffer lies, and when it is obtained.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/fuse/run/executable.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/footprint.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::fuse {
namespace {

// The bytes from a view's lowest element to the end of its highest.
struct MemorySpan {
  MemorySpan(const View& view, bool is_out, int index)
      : begin(reinterpret_cast<uintptr_t>(view.lowest())),
        end(begin + view.byte_span()),
        is_out(is_out),
        index(index) {}

  uintptr_t begin;
  uintptr_t end;
  bool is_out;
  int index;  // Of an out, or the node of an input.
};

// Calls `visit(out, other)` for each two spans that meet, of which one is an
// out's. It sweeps along memory, so it need not try every pair.
template <class Visitor>
void ForEachMeeting(absl::Span<MemorySpan> spans, Visitor visit) {
  std::ranges::sort(spans, {}, &MemorySpan::begin);
  absl::InlinedVector<const MemorySpan*, 8> open_inputs;
  absl::InlinedVector<const MemorySpan*, 8> open_outs;
  for (const MemorySpan& span : spans) {
    const auto meet = [&](auto& open) {
      const auto has_ended = [&](const MemorySpan* each) {
        return each->end <= span.begin;
      };
      open.erase(std::remove_if(open.begin(), open.end(), has_ended),
                 open.end());
      for (const MemorySpan* each : open) {
        span.is_out ? visit(span, *each) : visit(*each, span);
      }
    };
    meet(open_outs);
    if (span.is_out) meet(open_inputs);
    (span.is_out ? open_outs : open_inputs).push_back(&span);
  }
}

}  // namespace

class Executable::Execution {
 public:
  Execution(const Executable& executable, const Stream& stream,
            absl::Span<const Operand> inputs)
      : executable_(executable),
        plan_(*executable.plan_),
        stream_(stream),
        inputs_(inputs),
        buffers_(plan_.graph.nodes.size(), nullptr),
        owned_bytes_(buffers_.size(), 0) {
    for (const int node : plan_.inputs) {
      const View& input = InputAt(node);
      buffers_[node] =
          static_cast<std::byte*>(const_cast<void*>(input.data())) -
          MisalignmentOf(input);
    }
  }
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  ~Execution() {
    for (int node = 0; owned_count_ > 0; ++node) Release(node);
  }

  absl::Status Run(absl::Span<const Output> outs) {
    // The outputs take no memory until a launch needs one. Earlier launches
    // write only temporaries, so a refused output still leaves no trace.
    const absl::Span<const Launch> launches = executable_.launches_;
    GEMOPS_RETURN_IF_ERROR(
        Queue(launches.first(executable_.first_result_launch_)));
    GEMOPS_RETURN_IF_ERROR(Resolve(outs));
    return Finish(launches.subspan(executable_.first_result_launch_));
  }

  // The next three take the place of Run() for one of RunEach's calls, all of
  // which obtain their outputs before any queues a launch.

  absl::Status Prepare(absl::Span<const Output> outs, Footprint& footprint) {
    GEMOPS_RETURN_IF_ERROR(Resolve(outs));
    for (const Out& out : outs_) {
      if (out.view.numel() > 0) footprint.Add(out.view, /*is_written=*/true);
    }
    for (const int node : plan_.inputs) {
      const View& input = InputAt(node);
      const auto replaces = [&](const Out& out) {
        return IsSameView(input, out.view);
      };
      if (input.numel() > 0 && std::ranges::none_of(outs_, replaces)) {
        footprint.Add(input, /*is_written=*/false);
      }
    }
    return absl::OkStatus();
  }

  // All that is left to do, if that is one kernel that needs no more memory.
  std::optional<KernelCall> OnlyCall() const {
    if (executable_.launches_.size() != 1) return std::nullopt;
    const Launch& launch = executable_.launches_.front();
    const auto has_memory = [&](const Buffer& buffer) {
      return buffers_[buffer.node] != nullptr;
    };
    const CompiledKernel* kernel = launch.compiled->only_part();
    if (kernel == nullptr || !std::ranges::all_of(launch.starts, has_memory)) {
      return std::nullopt;
    }
    return KernelCall{kernel, buffers_};
  }

  absl::Status RunPrepared() { return Finish(executable_.launches_); }

 private:
  struct Out {
    MutableView view;
    // Whether the result is computed elsewhere, and copied here at the end.
    bool is_staged;
    bool holds_an_input = false;
  };

  const View& InputAt(int node) const {
    return *inputs_[plan_.graph.nodes[node].As<InputNode>()->index].view();
  }

  // Whether kernels can write a result straight into `out`, inputs aside.
  bool HasLayoutOf(const TensorSpec& spec, const MutableView& out) const {
    return MisalignmentOf(out) == 0 &&
           (SameDims(out.strides(), spec.strides) ||
            IsSameView(out, View(out.data(), spec.dtype, spec.sizes,
                                 spec.strides, out.device())));
  }

  // Obtains the outputs, and makes them the results' buffers where they can be.
  absl::Status Resolve(absl::Span<const Output> outs) {
    outs_.reserve(outs.size());
    for (size_t i = 0; i < outs.size(); ++i) {
      const TensorSpec& spec = executable_.results_[i].spec;
      GEMOPS_DECLARE_OR_RETURN(out,
                               ResolveOutput("out", outs[i], spec, stream_));
      GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", spec.dtype, out));
      outs_.push_back({out, out.numel() > 0 && !HasLayoutOf(spec, out)});
    }
    GEMOPS_RETURN_IF_ERROR(FindOverlaps());
    for (size_t i = 0; i < outs.size(); ++i) {
      if (outs_[i].is_staged || outs_[i].view.numel() == 0) continue;
      const Result& result = executable_.results_[i];
      auto* const memory = static_cast<std::byte*>(outs_[i].view.data());
      buffers_[result.tensor.node] = memory;
      if (outs_[i].holds_an_input) continue;
      for (const int node : result.borrowers) buffers_[node] = memory;
    }
    return absl::OkStatus();
  }

  // Refuses outputs that overlap one another, and stages each whose kernel
  // would destroy an input that is still needed.
  absl::Status FindOverlaps() {
    if (outs_.size() == 1) {
      for (const int node : plan_.inputs) StageIfNeeded(0, node);
      return absl::OkStatus();
    }
    absl::InlinedVector<MemorySpan, 16> spans;
    for (const int node : plan_.inputs) {
      spans.emplace_back(InputAt(node), false, node);
    }
    for (int i = 0; i < std::ssize(outs_); ++i) {
      spans.emplace_back(outs_[i].view, true, i);
    }
    bool outs_overlap = false;
    ForEachMeeting(absl::MakeSpan(spans), [&](const MemorySpan& own,
                                              const MemorySpan& other) {
      if (!other.is_out) return StageIfNeeded(own.index, other.index);
      outs_overlap = outs_overlap ||
                     Overlaps(outs_[own.index].view, outs_[other.index].view);
    });
    return outs_overlap ? OverlapError("out", "another out") : absl::OkStatus();
  }

  // Stages out `index` if it overlaps the input `node`, and may not replace it.
  void StageIfNeeded(int index, int node) {
    Out& out = outs_[index];
    const View& input = InputAt(node);
    if (out.is_staged || !Overlaps(input, out.view)) return;
    const int result = executable_.results_[index].tensor.node;
    out.holds_an_input = true;
    out.is_staged =
        !IsSameView(input, out.view) || !executable_.MayOverwrite(result, node);
    // Launches that read the input must stay ahead of the one that replaces it.
    keeps_order_ = keeps_order_ ||
                   MayOvertakeReader(node, plan_.lifetimes[result].first_write);
  }

  // Whether that launch, as one of several independent maps, might run before
  // an earlier launch that reads the input.
  bool MayOvertakeReader(int input, int launch) const {
    return executable_.launches_[launch].independent_maps > 0 &&
           executable_.first_reads_[input] < launch;
  }

  absl::Status Queue(absl::Span<const Launch> launches) {
    while (!launches.empty()) {
      const Launch& launch = launches.front();
      if (launch.independent_maps > 0 && !keeps_order_) {
        GEMOPS_RETURN_IF_ERROR(
            QueueTogether(launches.first(launch.independent_maps)));
        launches.remove_prefix(launch.independent_maps);
        continue;
      }
      GEMOPS_RETURN_IF_ERROR(Obtain(launch.starts));
      GEMOPS_RETURN_IF_ERROR(launch.compiled->Run(stream_, buffers_));
      for (const Buffer& buffer : launch.ends) Release(buffer.node);
      launches.remove_prefix(1);
    }
    return absl::OkStatus();
  }

  absl::Status QueueTogether(absl::Span<const Launch> maps) {
    std::vector<KernelCall> calls;
    calls.reserve(maps.size());
    for (const Launch& launch : maps) {
      GEMOPS_RETURN_IF_ERROR(Obtain(launch.starts));
      calls.push_back({launch.compiled->only_part(), buffers_});
    }
    return RunTogetherOnAccelerator(stream_, calls,
                                    /*needs_second_tier=*/false);
  }

  // Allocates those that have no memory yet.
  absl::Status Obtain(const std::vector<Buffer>& buffers) {
    for (const auto [node, bytes] : buffers) {
      if (buffers_[node] != nullptr) continue;
      GEMOPS_DECLARE_OR_RETURN(
          memory, stream_.allocator().Allocate(bytes, stream_.native_stream()));
      buffers_[node] = static_cast<std::byte*>(memory);
      owned_bytes_[node] = bytes;
      ++owned_count_;
    }
    return absl::OkStatus();
  }

  // Queues the last launches, and the copies of the staged results.
  absl::Status Finish(absl::Span<const Launch> launches) {
    GEMOPS_RETURN_IF_ERROR(Queue(launches));
    for (size_t i = 0; i < outs_.size(); ++i) {
      if (!outs_[i].is_staged) continue;
      const View staged =
          ViewIn(buffers_, executable_.results_[i].tensor, stream_.device());
      GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream_, staged, outs_[i].view));
    }
    return absl::OkStatus();
  }

  // Gives back a node's memory, if that was obtained here.
  void Release(int node) {
    if (owned_bytes_[node] == 0) return;
    stream_.allocator().Deallocate(buffers_[node],
                                   std::exchange(owned_bytes_[node], 0),
                                   stream_.native_stream());
    --owned_count_;
  }

  const Executable& executable_;
  const Plan& plan_;
  const Stream& stream_;
  const absl::Span<const Operand> inputs_;
  // For each node.
  absl::FixedArray<std::byte*, 64> buffers_;
  absl::FixedArray<size_t, 64> owned_bytes_;
  int owned_count_ = 0;
  bool keeps_order_ = false;  // Even among independent maps.
  absl::InlinedVector<Out, 4> outs_;
};

absl::Status Executable::Run(const Stream& stream,
                             absl::Span<const Operand> inputs,
                             absl::Span<const Output> outs) const {
  return Execution(*this, stream, inputs).Run(outs);
}

absl::Status Executable::RunEach(
    const Stream& stream,
    absl::Span<const std::shared_ptr<const Executable>> executables,
    absl::Span<const Call> calls, Uncompiled uncompiled) {
  const bool shares_launches =
      !stream.device().is_cpu() && AcceleratorHasFusedKernels();
  std::deque<Execution> executions;
  Footprint footprint;
  std::vector<KernelCall> together;
  std::vector<Execution*> alone;
  for (size_t i = 0; i < calls.size(); ++i) {
    Execution& execution =
        executions.emplace_back(*executables[i], stream, calls[i].inputs);
    GEMOPS_RETURN_IF_ERROR(execution.Prepare(calls[i].outs, footprint));
    const std::optional<KernelCall> only = execution.OnlyCall();
    if (shares_launches && only) {
      together.push_back(*only);
    } else {
      alone.push_back(&execution);
    }
  }
  if (footprint.HasConflict()) return OverlapError("out", "another argument");
  if (shares_launches) {
    GEMOPS_RETURN_IF_ERROR(RunTogetherOnAccelerator(
        stream, together, uncompiled == Uncompiled::kCancel));
  }
  for (Execution* execution : alone) {
    GEMOPS_RETURN_IF_ERROR(execution->RunPrepared());
  }
  return absl::OkStatus();
}

}  // namespace gemops::fuse
