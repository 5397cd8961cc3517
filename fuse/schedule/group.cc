#include "gemops/fuse/schedule/group.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "gemops/fuse/schedule/coordinates.h"
#include "gemops/fuse/schedule/iteration_space.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

// A value that is broadcast is computed again for each use, up to this cost.
constexpr int kMaxRecomputeCost = 3;
// If it is the same all along the innermost axis, a whole vector shares the
// cost. The same bound holds if it has only a few uses, such as 3 channels.
constexpr int kMaxSharedRecomputeCost = 12;
constexpr int kFewUses = 3;

// In place of an instruction's number, once the attempt has failed.
constexpr int kFailed = -1;

// The dtype in which a kernel carries values of `dtype`.
DType Carried(DType dtype) {
  return IsStorageOnly(dtype) ? DType::kUInt8 : dtype;
}

// Whether a box has no elements. `windows` has its begin and end along each
// axis.
bool IsEmpty(const SymDims& windows) {
  for (size_t end = 1; end < windows.size(); end += 2) {
    if (windows[end - 1] >= windows[end]) return true;
  }
  return false;
}

// One attempt at a kernel, over axes that are fixed.
class KernelBuilder {
 public:
  KernelBuilder(const Graph& graph, const CostModel& costs,
                absl::Span<const NodeState> states, const IterationSpace& space,
                SymDims sizes, int launch)
      : graph_(graph),
        costs_(costs),
        states_(states),
        space_(space),
        launch_(launch) {
    kernel_.traversal = space.traversal;
    kernel_.sizes = std::move(sizes);
    kernel_.piece = space.piece;
    kernel_.column_piece = space.column_piece;
    while (CountInside(kernel_.inner_rank) < space.inner) ++kernel_.inner_rank;
  }

  // Nothing if the space first needs a further cut, at wanted_cut().
  std::optional<Outcome> Build(absl::Span<const Member> members) {
    std::vector<SymInstruction> stores;
    for (const Member& member : members) {
      const Node& node = graph_.nodes[member.node];
      member_ = {member.node, kernel_.sizes,
                 OverKernelAxes(member.access, member.sizes,
                                *space_.UnitOf(member), kernel_.sizes)};
      member_start_ = size();
      shares_values_ = false;
      const int value = Lower(member_.access, 0);
      if (value == kFailed) return obstacle_;
      ++accesses_;
      if (node.As<ReduceNode>()) {
        AddReduction(node, value);
      } else {
        stores.push_back({.opcode = Opcode::kStore,
                          .dtype = Carried(node.result.dtype),
                          .operands = {value},
                          .access = member_.access,
                          .name = node.name});
      }
      if (members.size() > 1 && IsOverfull()) return CannotFuse();
    }
    for (SymInstruction& store : stores) Emit(std::move(store));
    return Built{std::move(kernel_), shares_values_};
  }

  const SymInt& wanted_cut() const { return wanted_cut_; }

 private:
  int size() const { return static_cast<int>(kernel_.instructions.size()); }

  // How many elements the axes inside `axis` span.
  SymInt CountInside(int axis) const {
    return ProductOf(absl::MakeConstSpan(kernel_.sizes).first(axis));
  }

  int Emit(SymInstruction instruction) {
    steps_ += instruction.computes();
    accesses_ +=
        instruction.reads_memory() || instruction.opcode == Opcode::kIndex;
    kernel_.instructions.push_back(std::move(instruction));
    return size() - 1;
  }

  int EmitConstant(DType dtype, const SymInt& bits) {
    return Emit(
        {.opcode = Opcode::kConstant, .dtype = dtype, .immediates = {bits}});
  }

  int EmitCast(int value, DType dtype) {
    const SymInstruction& from = kernel_.instructions[value];
    if (from.dtype == dtype) return value;
    if (from.opcode == Opcode::kConstant) {
      return EmitConstant(dtype, from.immediates[0].Convert(from.dtype, dtype));
    }
    return Emit({.opcode = Opcode::kCast,
                 .dtype = dtype,
                 .operands = {value},
                 .name = "cast"});
  }

  bool IsOverfull() const {
    return steps_ > kMaxSteps || accesses_ > kMaxAccesses;
  }

  int Fail(Outcome obstacle) {
    obstacle_ = std::move(obstacle);
    return kFailed;
  }

  void AddReduction(const Node& node, int value) {
    const ReduceNode& reduce = *node.As<ReduceNode>();
    const bool sums_columns = reduce.traversal != space_.traversal;
    const DType dtype = node.result.dtype;
    const int totals = Emit({.opcode = Opcode::kReduce,
                             .dtype = dtype,
                             .operands = {EmitCast(value, dtype)},
                             .access = {member_.node},
                             .arithmetic = {.kernel = reduce.reducer},
                             .reduce_op = reduce.op,
                             .sums_columns = sums_columns,
                             .name = node.name});
    if (!space_.HasWholeRows() || sums_columns) return;
    // Later members can use each row's total without loading it.
    const SymAccess each_row = {member_.node, 0, {SizeOf(dtype)}};
    known_.emplace_back(OverKernelAxes(each_row, {space_.count / space_.inner},
                                       space_.inner, kernel_.sizes),
                        totals);
  }

  // The instruction that has a node's elements at `access`, or kFailed.
  int Lower(const SymAccess& access, int depth) {
    const Node& node = graph_.nodes[access.node];
    for (const auto& [known, value] : known_) {
      if (known != access) continue;
      shares_values_ |= value < member_start_ &&
                        (node.As<ReduceNode>() || !IsBroadcast(access));
      return value;
    }
    if (const auto* fill = node.As<FillNode>()) {
      return EmitConstant(node.result.dtype, fill->bits);
    }

    int value = kFailed;
    if (node.As<IotaNode>()) {
      value = Emit({.opcode = Opcode::kIndex,
                    .dtype = node.result.dtype,
                    .access = {-1, access.offset, access.strides},
                    .name = node.name});
    } else if (IsInMemory(access.node)) {
      value = Emit({Opcode::kLoad, Carried(node.result.dtype), {}, access});
    } else if (!node.is_elementwise()) {
      return Fail(CannotFuse());
    } else if (depth >= kMaxSteps) {
      return Fail(MustStore{access.node, "the kernel is full"});
    } else if (CostsTooMuchToRecompute(access)) {
      return Fail(MustStore{access.node, "it is costly and broadcast"});
    } else if (IsCostlyStencil(access)) {
      return Fail(
          MustStore{access.node, "it is costly and read at several places"});
    } else {
      const int first = size();
      value = Compute(node, access, depth + 1);
      if (value == kFailed) return kFailed;
      if (IsOverfull() && largest_.second >= 0) {
        return Fail(MustStore{largest_.second, "the kernel is full"});
      }
      largest_ = std::max(largest_, {size() - first, access.node});
    }
    known_.emplace_back(access, value);
    return value;
  }

  bool IsInMemory(int node) const { return states_[node].stored_by < launch_; }

  // Whether several elements of the present member use one of the node's.
  bool IsBroadcast(const SymAccess& access) const {
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      if (access.strides[axis] == 0 && member_.access.strides[axis] != 0) {
        return true;
      }
    }
    return false;
  }

  bool CostsTooMuchToRecompute(const SymAccess& access) const {
    const auto is_zero = [](const SymInt& stride) { return stride == 0; };
    const auto inner =
        absl::MakeConstSpan(access.strides).first(kernel_.inner_rank);
    // A kernel of rows computes such a value once for each row.
    if (space_.traversal == Traversal::kRows &&
        std::ranges::all_of(inner, is_zero)) {
      return false;
    }
    const int cost = states_[access.node].recompute_cost;
    if (cost <= kMaxRecomputeCost || !IsBroadcast(access)) return false;
    if (cost > kMaxSharedRecomputeCost) return true;
    if (is_zero(inner.front())) {
      return kernel_.sizes[0] < costs_.least_shared_axis;
    }
    return ProductOf(member_.sizes) >
           ProductOf(graph_.nodes[access.node].result.sizes) * kFewUses;
  }

  // Whether the present member has used the node at other places too, so that
  // computing it here as well would cost more than storing it.
  bool IsCostlyStencil(const SymAccess& access) const {
    const auto is_earlier_use = [&](const std::pair<SymAccess, int>& known) {
      return known.first.node == access.node && known.second >= member_start_;
    };
    const int64_t earlier = std::ranges::count_if(known_, is_earlier_use);
    if (earlier * states_[access.node].recompute_cost <=
        costs_.max_stencil_cost) {
      return false;
    }
    // Separate parts, such as the halves of a gate, repeat nothing.
    SymInt used = earlier + 1;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      if (access.strides[axis] != 0) used *= kernel_.sizes[axis];
    }
    return used > ProductOf(graph_.nodes[access.node].result.sizes);
  }

  int Compute(const Node& node, const SymAccess& access, int depth) {
    const Coordinates at(node, access, kernel_.sizes);
    if (!at.fits()) {
      if (at.split_size() <= 1) {
        return Fail(
            MustStore{access.node, "strides cannot follow a view of it"});
      }
      // Splitting the innermost axis could break up vectors.
      if (at.split_axis() == 0 && IsBroadcast(access) &&
          !states_[access.node].needs_no_memory) {
        return Fail(MustStore{access.node, "it is reshaped and broadcast"});
      }
      wanted_cut_ = at.split_size() * CountInside(at.split_axis());
      return kFailed;
    }
    if (node.As<ConcatNode>()) return Concatenate(node, at, depth);
    if (node.As<PasteNode>()) return Paste(node, at, depth);
    if (node.As<GatherNode>()) return Gather(node, at, depth);

    SymInstruction step = {Opcode::kMap, Carried(node.result.dtype)};
    for (const SymTensor& operand : node.operands) {
      step.operands.push_back(Lower(at.Into(operand), depth));
      if (step.operands.back() == kFailed) return kFailed;
    }
    if (node.As<CopyNode>()) return EmitCast(step.operands[0], step.dtype);
    const MapNode& map = *node.As<MapNode>();
    step.immediates.assign(map.parameters.begin(), map.parameters.end());
    step.arithmetic = map.arithmetic;
    step.output = map.output;
    step.name = node.name;
    return Emit(std::move(step));
  }

  int Gather(const Node& node, const Coordinates& at, int depth) {
    const SymAccess table = at.Into(node.operands[0]);
    if (!IsInMemory(table.node)) {
      return Fail(MustStore{table.node, "indices pick from it"});
    }
    const int index = Lower(at.Into(node.operands[1]), depth);
    if (index == kFailed) return kFailed;
    if (kernel_.instructions[index].opcode == Opcode::kConstant) {
      return Fail(MustStore{node.result.node, "its index is one number"});
    }
    const GatherNode& gather = *node.As<GatherNode>();
    return Emit({.opcode = Opcode::kGather,
                 .dtype = Carried(node.result.dtype),
                 .operands = {index},
                 .access = table,
                 .immediates = {gather.size, gather.stride},
                 .wraps = gather.wraps,
                 .name = node.name});
  }

  // Loads each part that the access meets over the parts before it.
  int Paste(const Node& node, const Coordinates& at, int depth) {
    const PasteNode& paste = *node.As<PasteNode>();
    int value = EmitConstant(node.result.dtype, paste.background);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const SymTensor& part = node.operands[i];
      const std::optional<SymDims> windows =
          at.WindowsOf(part, paste.starts[i], kernel_.sizes);
      if (windows && IsEmpty(*windows)) continue;
      if (!IsInMemory(part.node)) {
        return windows && CanCutAround(node, *windows)
                   ? CutAround(at.Into(part, paste.starts[i]), *windows, depth)
                   : Fail(MustStore{part.node, "it is padded or rolled"});
      }
      if (!windows) {
        return Fail(
            MustStore{node.result.node, "its seams cross the kernel's axes"});
      }
      value = Emit({.opcode = Opcode::kPredicatedLoad,
                    .dtype = node.result.dtype,
                    .operands = {value},
                    .access = at.Into(part, paste.starts[i]),
                    .immediates = {windows->begin(), windows->end()},
                    .name = node.name});
    }
    return value;
  }

  // Whether a padding that is being stored can be cut into its border and the
  // box of its operand, which is then computed straight into place. Cutting the
  // innermost axis would break up vectors.
  bool CanCutAround(const Node& padding, const SymDims& windows) const {
    if (padding.result.node != member_.node || padding.operands.size() > 1 ||
        space_.traversal != Traversal::kMap) {
      return false;
    }
    return windows[0] <= 0 && windows[1] >= kernel_.sizes[0];
  }

  // The operand at `access`, once the member lies wholly inside `windows`.
  int CutAround(const SymAccess& access, const SymDims& windows, int depth) {
    for (int axis = kernel_.rank() - 1; axis > 0; --axis) {
      for (const size_t edge : {2 * axis, 2 * axis + 1}) {
        if (windows[edge] > 0 && windows[edge] < kernel_.sizes[axis]) {
          return Split(member_.node, axis, windows[edge]);
        }
      }
    }
    return Lower(access, depth);
  }

  // Asks for the member to be cut `steps` along an axis, because of `node`.
  int Split(int node, int axis, const SymInt& steps) {
    MustSplit split = {node, {member_, member_}};
    split.parts[0].sizes[axis] = steps;
    split.parts[1].sizes[axis] -= steps;
    split.parts[1].access.offset += steps * member_.access.strides[axis];
    return Fail(std::move(split));
  }

  // Follows the one operand that has all of these elements, if there is one.
  int Concatenate(const Node& node, const Coordinates& at, int depth) {
    const auto& [dim, ends] = *node.As<ConcatNode>();
    const auto found = std::upper_bound(ends.begin(), ends.end(), at.lowest());
    const SymInt& end = *found;
    if (at.highest() < end) {
      const SymTensor& operand = node.operands[found - ends.begin()];
      SymDims starts(operand.rank(), 0);
      if (found != ends.begin()) starts[dim] = found[-1];
      const int value = Lower(at.Into(operand, starts), depth);
      return value == kFailed ? kFailed : EmitCast(value, node.result.dtype);
    }
    const auto [axis, steps] = at.Crosses(end);
    if (space_.traversal != Traversal::kMap || steps >= member_.sizes[axis]) {
      return Fail(
          MustStore{node.result.node, "its seams cross the kernel's axes"});
    }
    return Split(node.result.node, axis, steps);
  }

  const Graph& graph_;
  const CostModel& costs_;
  const absl::Span<const NodeState> states_;
  const IterationSpace& space_;
  const int launch_;

  SymKernel kernel_;
  // The instruction for each access that has been lowered.
  std::vector<std::pair<SymAccess, int>> known_;
  int steps_ = 0;
  int accesses_ = 0;
  // Of the computed nodes, the one that took most instructions: how many, and
  // its number. It is the one to store if the kernel overflows.
  std::pair<int, int> largest_ = {0, -1};

  // The member that is being lowered, over the kernel's axes.
  Member member_ = {};
  int member_start_ = 0;  // Its first instruction.
  bool shares_values_ = false;

  std::optional<Outcome> obstacle_;
  SymInt wanted_cut_ = 0;
};

}  // namespace

Member Member::Of(const Graph& graph, int node) {
  const Node& own = graph.nodes[node];
  const auto* reduce = own.As<ReduceNode>();
  if (reduce == nullptr) {
    return {node,
            {ProductOf(own.result.sizes)},
            {node, 0, {SizeOf(own.result.dtype)}}};
  }
  const SymTensor& operand = own.operands.front();
  Member member = {node, {}, {operand.node, operand.offset}};
  SymDims& strides = member.access.strides;
  for (const int64_t dim : reduce->order) {
    const SymInt stride = operand.strides[dim] * SizeOf(operand.dtype);
    if (!strides.empty() && stride == strides.back() * member.sizes.back()) {
      member.sizes.back() *= operand.sizes[dim];
    } else {
      member.sizes.push_back(operand.sizes[dim]);
      strides.push_back(stride);
    }
  }
  return member;
}

Outcome BuildKernel(const Graph& graph, const CostModel& costs,
                    absl::Span<const NodeState> states,
                    absl::Span<const Member> members, int launch) {
  std::optional<IterationSpace> space = IterationSpace::Of(graph, members);
  while (space) {
    std::optional<SymDims> sizes = space->Sizes();
    if (!sizes) break;
    KernelBuilder builder(graph, costs, states, *space, *std::move(sizes),
                          launch);
    if (std::optional<Outcome> outcome = builder.Build(members)) {
      return *std::move(outcome);
    }
    space->cuts.insert(builder.wanted_cut());
  }
  return CannotFuse();
}

}  // namespace gemops::fuse
