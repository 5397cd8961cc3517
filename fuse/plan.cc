#include "gemops/fuse/plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/fuse/invoke.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::fuse {
namespace {

constexpr int kKept = -1;

MutableView ViewAt(void* data, const TensorSpec& spec, const Stream& stream) {
  return {data, spec.dtype, spec.sizes, spec.strides, stream.device()};
}

// Of a node that is not an input, and so is dense.
int64_t BytesOf(const Node& node) {
  return CountOf(node.spec.sizes) * SizeOf(node.spec.dtype);
}

int64_t Misalignment(const View& view) {
  return reinterpret_cast<intptr_t>(view.data()) % kAlignment;
}

}  // namespace

// One run's memory.
class Plan::Call {
 public:
  Call(const Plan& plan, const Stream& stream, absl::Span<const Operand> inputs)
      : plan_(plan),
        nodes_(plan.graph_.nodes),
        stream_(stream),
        inputs_(inputs),
        buffers_(nodes_.size(), nullptr) {
    for (const int node : plan.inputs_) {
      auto* data = static_cast<const std::byte*>(InputAt(node).data());
      buffers_[node] =
          const_cast<std::byte*>(data) - Misalignment(InputAt(node));
    }
  }

  absl::Status Run(absl::Span<const Output> outs) {
    // The outputs take no memory until an action needs one. Earlier actions
    // write only temporaries, so a refused output still leaves no trace.
    int action = 0;
    for (; action < plan_.first_result_action_; ++action) {
      GEMOPS_RETURN_IF_ERROR(Perform(action));
    }
    for (size_t i = 0; i < outs.size(); ++i) {
      GEMOPS_RETURN_IF_ERROR(Resolve(i, outs[i]));
    }
    for (; action < std::ssize(plan_.schedule_.actions); ++action) {
      GEMOPS_RETURN_IF_ERROR(Perform(action));
    }
    for (const size_t i : staged_) {
      GEMOPS_RETURN_IF_ERROR(
          LaunchCopy(stream_, Located(plan_.graph_.results[i]), outs_[i]));
    }
    return absl::OkStatus();
  }

 private:
  const View& InputAt(int node) const {
    return *inputs_[nodes_[node].index].view();
  }

  View Located(const View& view) const {
    const Place place = Place::Of(view);
    return {view.numel() == 0 ? nullptr : buffers_[place.node] + place.offset,
            view.dtype(), view.sizes(), view.strides(), stream_.device()};
  }

  absl::Status Resolve(size_t i, const Output& output) {
    const TensorSpec& spec = plan_.results_[i];
    GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream_));
    GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", spec.dtype, out));
    for (const MutableView& other : outs_) {
      if (Overlaps(out, other)) return OverlapError("out", "another out");
    }
    outs_.push_back(out);
    if (out.numel() == 0) return absl::OkStatus();

    const int result = Place::Of(plan_.graph_.results[i]).node;
    const auto is_in_the_way = [&](int input) {
      const View& view = InputAt(input);
      return Overlaps(view, out) &&
             !(IsSameView(view, out) && plan_.MayOverwrite(result, input));
    };
    const bool has_layout = SameDims(out.strides(), spec.strides) ||
                            IsSameView(out, ViewAt(out.data(), spec, stream_));
    if (has_layout && Misalignment(out) == 0 &&
        std::ranges::none_of(plan_.inputs_, is_in_the_way)) {
      buffers_[result] = static_cast<std::byte*>(out.data());
      LendOutput(i);
    } else {
      staged_.push_back(i);
    }
    return absl::OkStatus();
  }

  // Until its result is due, an output holds the temporaries that borrow it,
  // unless an input lies there.
  void LendOutput(size_t i) {
    if (plan_.borrowers_[i].empty()) return;
    for (const int input : plan_.inputs_) {
      if (Overlaps(InputAt(input), outs_[i])) return;
    }
    for (const int node : plan_.borrowers_[i]) {
      buffers_[node] = static_cast<std::byte*>(outs_[i].data());
    }
  }

  absl::Status Perform(int index) {
    const Action& action = plan_.schedule_.actions[index];
    for (const int node : action.writes) {
      if (buffers_[node] != nullptr) continue;
      GEMOPS_DECLARE_OR_RETURN(tensor,
                               Tensor::Empty(stream_, nodes_[node].spec));
      buffers_[node] = static_cast<std::byte*>(tensor.data());
      temporaries_.emplace_back(plan_.last_uses_[node], std::move(tensor));
    }
    if (action.is_whole()) {
      const Node& node = nodes_[action.whole];
      const MutableView out =
          ViewAt(buffers_[action.whole], node.spec, stream_);
      const Output output = out;
      GEMOPS_RETURN_IF_ERROR(Invoke(
          *node.op, stream_, node.arguments,
          [&](const View& view) { return Located(view); }, &output));
    } else {
      GEMOPS_RETURN_IF_ERROR(plan_.runners_[index](stream_, buffers_));
    }
    temporaries_.remove_if(
        [&](const auto& each) { return each.first == index; });
    return absl::OkStatus();
  }

  const Plan& plan_;
  const std::vector<Node>& nodes_;
  const Stream& stream_;
  const absl::Span<const Operand> inputs_;
  absl::FixedArray<std::byte*, 64> buffers_;
  absl::InlinedVector<MutableView, 4> outs_;
  // The results that are computed elsewhere, and copied at the end.
  std::vector<size_t> staged_;
  // Each with its last use.
  std::list<std::pair<int, Tensor>> temporaries_;
};

Plan::Plan(Graph graph, const Stream& stream)
    : graph_(std::move(graph)),
      schedule_(ScheduleOf(graph_)),
      last_uses_(graph_.nodes.size(), kKept),
      first_result_action_(static_cast<int>(schedule_.actions.size())) {
  std::vector<int> first_writes(graph_.nodes.size(), first_result_action_);
  for (const Action& action : schedule_.actions) {
    const Program& program = action.program;
    const int index = static_cast<int>(runners_.size());
    for (const int node : action.reads) last_uses_[node] = index;
    for (const int node : action.writes) {
      first_writes[node] = std::min(first_writes[node], index);
    }
    if (action.is_whole()) {
      runners_.emplace_back();
    } else if (program.IsOneOp()) {
      runners_.push_back(StepwiseRunner(program));
    } else {
      runners_.push_back(stream.device().is_cpu()
                             ? CpuRunner(program)
                             : AcceleratorRunner(program, stream));
    }
  }
  for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
    if (graph_.nodes[node].kind == Node::Kind::kInput) inputs_.push_back(node);
  }
  for (const View& result : graph_.results) {
    const int node = Place::Of(result).node;
    last_uses_[node] = kKept;
    first_result_action_ = std::min(first_result_action_, first_writes[node]);
    results_.push_back(
        {result.dtype(), Dims(result.sizes().begin(), result.sizes().end()),
         Dims(result.strides().begin(), result.strides().end())});
  }
  ChooseBorrowers(first_writes);
}

// This goes backwards, so that each result's borrowers follow one another
// closely right up to the action that writes it.
void Plan::ChooseBorrowers(const std::vector<int>& first_writes) {
  std::vector<int> results;
  std::vector<int> idle_before;  // For each result, an action.
  for (const View& result : graph_.results) {
    results.push_back(Place::Of(result).node);
    idle_before.push_back(first_writes[results.back()]);
  }
  borrowers_.resize(results.size());
  std::vector<bool> is_placed(graph_.nodes.size());
  for (int action = static_cast<int>(schedule_.actions.size()) - 1;
       action > first_result_action_; --action) {
    for (const int node : schedule_.actions[action].reads) {
      // Only a temporary that is written once the outputs exist can borrow.
      if (last_uses_[node] != action || first_writes[node] > action ||
          first_writes[node] < first_result_action_) {
        continue;
      }
      for (size_t i = 0; i < results.size() && !is_placed[node]; ++i) {
        if (action >= idle_before[i] ||
            BytesOf(graph_.nodes[node]) > BytesOf(graph_.nodes[results[i]])) {
          continue;
        }
        borrowers_[i].push_back(node);
        idle_before[i] = first_writes[node];
        is_placed[node] = true;
      }
    }
  }
}

absl::Status Plan::Run(const Stream& stream, absl::Span<const Operand> inputs,
                       absl::Span<const Output> outs) const {
  return Call(*this, stream, inputs).Run(outs);
}

// A map stores last, so each element is safe if only its own result needs it.
bool Plan::MayOverwrite(int result, int input) const {
  bool is_written = false;
  for (const Action& action : schedule_.actions) {
    const bool reads = std::ranges::count(action.reads, input) > 0;
    const int64_t writes = std::ranges::count(action.writes, result);
    if (reads && is_written) return false;
    is_written |= writes > 0;
    if (!reads || writes == 0) continue;
    if (action.is_whole() || action.program.form != Form::kMap || writes > 1) {
      return false;
    }
    const std::vector<Instruction>& all = action.program.instructions;
    Access own = std::ranges::find(all, result, [](const Instruction& each) {
                   return each.access.node;
                 })->access;
    own.node = input;
    const auto is_unsafe = [&](const Instruction& each) {
      return each.kind == Instruction::Kind::kStore
                 ? all[each.operands[0]].access.node == input
                 : each.gathers() ||
                       (each.access.node == input && each.access != own);
    };
    if (std::ranges::any_of(all, is_unsafe)) return false;
  }
  return true;
}

std::string Plan::Explain() const {
  std::string text;
  for (const Action& action : schedule_.actions) {
    const Program& program = action.program;
    if (action.is_whole()) {
      absl::StrAppend(&text, "whole: ", graph_.nodes[action.whole].op->name);
    } else {
      constexpr std::string_view kForms[] = {"map", "rows", "columns"};
      std::vector<std::string_view> steps;
      for (const Instruction& each : program.instructions) {
        if (each.computes() || each.kind == Instruction::Kind::kFold) {
          steps.push_back(each.name);
        }
      }
      if (steps.empty()) steps.emplace_back("copy");
      absl::StrAppend(
          &text, kForms[static_cast<int>(program.form)], " ",
          DimsToString(Dims(program.sizes.rbegin(), program.sizes.rend())),
          ": ", absl::StrJoin(steps, " "));
    }
    absl::StrAppend(&text, "; reads ", action.reads.size(), ", writes ",
                    action.writes.size());
    for (const int node : action.writes) {
      if (last_uses_[node] == kKept) continue;
      absl::StrAppend(&text, "; stores ", graph_.nodes[node].name, ", as ",
                      schedule_.reasons[node]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace gemops::fuse
