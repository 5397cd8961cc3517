#include "gemops/fuse/group.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "gemops/fuse/coordinates.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

// A value that is broadcast is computed again for each use, up to this weight.
// One that stays put along the innermost axis is shared by a whole vector.
constexpr int kRepeatedWeight = 3;
constexpr int kSharedWeight = 12;

constexpr int kFailed = -1;

DType Carried(DType dtype) {
  return IsStorageOnly(dtype) ? DType::kUInt8 : dtype;
}

// A group's elements in their order, and where that is cut into axes.
struct Space {
  // How many elements there are for each of a member's: 1, or a whole row.
  std::optional<int64_t> UnitOf(const Member& member) const {
    const int64_t own = CountOf(member.sizes);
    if (own == count) return 1;
    const bool is_whole_rows = form == Form::kRows && piece == inner;
    if (is_whole_rows && own * inner == count) return inner;
    return std::nullopt;
  }

  // Nothing unless each cut divides the next.
  std::optional<Dims> Sizes() const {
    Dims sizes;
    int64_t before = 1;
    for (const int64_t cut : cuts) {
      if (cut % before != 0) return std::nullopt;
      if (cut > before) sizes.push_back(cut / before);
      before = cut;
    }
    return sizes.empty() ? Dims{1} : sizes;
  }

  Form form = Form::kMap;
  int64_t count = 0;
  int64_t inner = 0;
  int64_t piece = 1;
  std::set<int64_t> cuts;
};

std::optional<Space> SpaceOf(const Graph& graph,
                             absl::Span<const Member> members) {
  Space space;
  for (const Member& member : members) {
    space.count = std::max(space.count, CountOf(member.sizes));
  }
  for (const Member& member : members) {
    const Node& node = graph.nodes[member.node];
    if (node.kind != Node::Kind::kFold) continue;
    const Folding& folding = node.folding;
    const bool agrees =
        space.form == Form::kMap ||
        (space.form == folding.form && space.inner == folding.inner &&
         space.piece == folding.piece);
    if (!agrees || CountOf(member.sizes) != space.count) return std::nullopt;
    space.form = folding.form;
    space.inner = folding.inner;
    space.piece = folding.piece;
    space.cuts.insert(folding.inner);
  }
  for (const Member& member : members) {
    const std::optional<int64_t> unit = space.UnitOf(member);
    if (!unit) return std::nullopt;
    for (int64_t cut = *unit; const int64_t size : member.sizes) {
      space.cuts.insert(cut *= size);
    }
  }
  return space;
}

// One attempt at a program, over axes that are fixed.
class Builder {
 public:
  Builder(const Graph& graph, absl::Span<const Standing> standings,
          const Space& space, Dims sizes, int action)
      : graph_(graph), standings_(standings), space_(space), action_(action) {
    program_.form = space.form;
    program_.sizes = std::move(sizes);
    program_.piece = space.piece;
    while (program_.InnerCount() < space.inner) ++program_.inner_rank;
  }

  // A further cut that the space needs, if Build() gives nothing.
  int64_t wanted_cut() const { return wanted_cut_; }

  std::optional<Outcome> Build(absl::Span<const Member> members) {
    std::vector<Instruction> stores;
    for (const Member& member : members) {
      const Node& node = graph_.nodes[member.node];
      const int64_t unit = *space_.UnitOf(member);
      member_ = {member.node, program_.sizes,
                 Spread(member.sizes, member.access, unit)};
      members_start_ = std::ssize(program_.instructions);
      is_connected_ = false;
      const int value = Pull(member_.access, 0);
      if (value == kFailed) return obstacle_;
      if (node.kind == Node::Kind::kFold) {
        AddFold(node, value);
      } else {
        ++accesses_;
        stores.push_back({Instruction::Kind::kStore,
                          Carried(node.spec.dtype),
                          {value},
                          member_.access});
        stores.back().name = node.name;
      }
      if (members.size() > 1 && IsOverfull()) return Misfit();
    }
    for (Instruction& store : stores) Emit(std::move(store));
    return Built{std::move(program_), is_connected_};
  }

 private:
  // An access over a member's own axes, over the group's.
  Access Spread(DimSpan own_sizes, const Access& own, int64_t unit) const {
    Access access = {own.node, own.offset};
    size_t axis = 0;
    int64_t axis_start = unit;
    for (int64_t start = 1; const int64_t size : program_.sizes) {
      while (axis < own_sizes.size() && start >= axis_start * own_sizes[axis]) {
        axis_start *= own_sizes[axis++];
      }
      const bool moves = start >= unit && axis < own_sizes.size();
      access.strides.push_back(moves ? own.strides[axis] * (start / axis_start)
                                     : 0);
      start *= size;
    }
    return access;
  }

  int Emit(Instruction instruction) {
    steps_ += instruction.computes();
    accesses_ += instruction.kind == Instruction::Kind::kLoad;
    program_.instructions.push_back(std::move(instruction));
    return static_cast<int>(program_.instructions.size()) - 1;
  }

  bool IsOverfull() const {
    return steps_ > kMaxSteps || accesses_ > kMaxAccesses;
  }

  int Fail(Outcome obstacle) {
    obstacle_ = std::move(obstacle);
    return kFailed;
  }

  int Cast(int value, DType dtype, std::string_view name) {
    const Instruction& from = program_.instructions[value];
    if (from.dtype == dtype) return value;
    Instruction cast = {Instruction::Kind::kCast, dtype, {value}};
    cast.name = name;
    if (from.kind == Instruction::Kind::kNumber) {
      cast = {Instruction::Kind::kNumber, dtype};
      cpu::Cast(&from.number, from.dtype, &cast.number, dtype, 1);
    }
    return Emit(std::move(cast));
  }

  void AddFold(const Node& node, int value) {
    Instruction fold = {Instruction::Kind::kFold,
                        DType::kFloat32,
                        {Cast(value, DType::kFloat32, "cast")},
                        {member_.node}};
    fold.merge = node.folding.merge;
    fold.name = node.name;
    ++accesses_;
    const int index = Emit(std::move(fold));
    if (space_.form != Form::kRows || space_.piece != space_.inner) return;
    const Access totals = {member_.node, 0, {sizeof(float)}};
    known_.push_back(
        {Spread({space_.count / space_.inner}, totals, space_.inner), index});
  }

  // The instruction that has a node's elements at `access`, or kFailed.
  int Pull(const Access& access, int depth) {
    const Node& node = graph_.nodes[access.node];
    for (const auto& [known, value] : known_) {
      if (known != access) continue;
      is_connected_ |= value < members_start_ &&
                       (node.kind == Node::Kind::kFold || !Repeats(access));
      return value;
    }
    const int first = static_cast<int>(program_.instructions.size());
    int value = kFailed;
    if (node.kind == Node::Kind::kFill) {
      Instruction number = {Instruction::Kind::kNumber, node.spec.dtype};
      number.number = node.number;
      return Emit(std::move(number));
    }
    if (standings_[access.node].stored_by < action_) {
      value = Emit(
          {Instruction::Kind::kLoad, Carried(node.spec.dtype), {}, access});
    } else if (!node.is_elementwise()) {
      return Fail(Misfit());
    } else if (depth >= kMaxSteps) {
      return Fail(MustStore{access.node, "the group is full"});
    } else if (IsTooDearToRepeat(access)) {
      return Fail(MustStore{access.node, "it is broadcast"});
    } else {
      value = Compute(node, access, depth + 1);
      if (value == kFailed) return kFailed;
      if (IsOverfull() && largest_.second >= 0) {
        return Fail(MustStore{largest_.second, "the group is full"});
      }
      const int size = static_cast<int>(program_.instructions.size()) - first;
      largest_ = std::max(largest_, {size, access.node});
    }
    known_.emplace_back(access, value);
    return value;
  }

  // Whether several elements of the present member meet one of the node's.
  bool Repeats(const Access& access) const {
    for (int axis = 0; axis < program_.rank(); ++axis) {
      if (access.strides[axis] == 0 && member_.access.strides[axis] != 0) {
        return true;
      }
    }
    return false;
  }

  bool IsTooDearToRepeat(const Access& access) const {
    const DimSpan inner = DimSpan(access.strides).first(program_.inner_rank);
    if (space_.form == Form::kRows &&
        std::ranges::count(inner, 0) == program_.inner_rank) {
      return false;
    }
    return Repeats(access) &&
           standings_[access.node].weight >
               (inner.front() == 0 ? kSharedWeight : kRepeatedWeight);
  }

  int Compute(const Node& node, const Access& access, int depth) {
    const Coordinates at(node, access, program_.sizes);
    if (!at.fits()) {
      if (at.split_size() <= 1) {
        return Fail(
            MustStore{access.node, "no strides reach through its view"});
      }
      wanted_cut_ = at.split_size() *
                    CountOf(DimSpan(program_.sizes).first(at.split_axis()));
      return kFailed;
    }
    if (node.kind == Node::Kind::kCat) return Choose(node, access, at, depth);
    if (node.kind == Node::Kind::kGather) {
      return Gather(node, access, at, depth);
    }

    Instruction step = {Instruction::Kind::kStep, Carried(node.spec.dtype)};
    for (const View& operand : node.operands) {
      step.operands.push_back(Pull(at.Into(operand), depth));
      if (step.operands.back() == kFailed) return kFailed;
    }
    if (node.kind == Node::Kind::kCopy) {
      return Cast(step.operands[0], step.dtype, "cast");
    }
    step.arithmetic = node.arithmetic;
    step.output = node.index;
    step.name = node.name;
    return Emit(std::move(step));
  }

  int Gather(const Node& node, const Access& access, const Coordinates& at,
             int depth) {
    const Access table = at.Into(node.operands[0]);
    if (standings_[table.node].stored_by >= action_) {
      return Fail(MustStore{table.node, "indices pick from it"});
    }
    const int index = Pull(at.Into(node.operands[1]), depth);
    if (index == kFailed) return kFailed;
    if (program_.instructions[index].kind == Instruction::Kind::kNumber) {
      return Fail(MustStore{access.node, "its index is one number"});
    }
    Instruction load = {
        Instruction::Kind::kLoad, Carried(node.spec.dtype), {index}, table};
    load.bounds = node.bounds;
    load.name = node.name;
    return Emit(std::move(load));
  }

  // The operand of a cat that has all of these elements.
  int Choose(const Node& cat, const Access& access, const Coordinates& at,
             int depth) {
    const View* operand = cat.operands.data();
    int64_t end = operand->sizes()[cat.index];
    while (end <= at.lowest()) end += (++operand)->sizes()[cat.index];
    if (at.highest() < end) {
      const int value =
          Pull(at.Into(*operand, end - operand->sizes()[cat.index]), depth);
      return value == kFailed ? kFailed : Cast(value, cat.spec.dtype, "cast");
    }
    const auto [axis, steps] = at.Crosses(end);
    if (space_.form != Form::kMap || steps >= member_.sizes[axis]) {
      return Fail(MustStore{access.node, "its seams cross the group's axes"});
    }
    MustCut cut = {access.node, {member_, member_}};
    cut.parts[0].sizes[axis] = steps;
    cut.parts[1].sizes[axis] -= steps;
    cut.parts[1].access.offset += steps * member_.access.strides[axis];
    return Fail(std::move(cut));
  }

  const Graph& graph_;
  const absl::Span<const Standing> standings_;
  const Space& space_;
  const int action_;

  Program program_;
  std::vector<std::pair<Access, int>> known_;
  int steps_ = 0;
  int accesses_ = 0;
  // The size and the number of the computed node that took most instructions.
  std::pair<int, int> largest_ = {0, -1};

  Member member_ = {};
  int64_t members_start_ = 0;
  bool is_connected_ = false;

  std::optional<Outcome> obstacle_;
  int64_t wanted_cut_ = 0;
};

}  // namespace

Member Member::Whole(const Graph& graph, int node) {
  const Node& whole = graph.nodes[node];
  if (whole.kind != Node::Kind::kFold) {
    return {node,
            {CountOf(whole.spec.sizes)},
            {node, 0, {SizeOf(whole.spec.dtype)}}};
  }
  const View& operand = whole.operands.front();
  const Place place = Place::Of(operand);
  Member member = {node, {}, {place.node, place.offset}};
  Dims& strides = member.access.strides;
  for (const int64_t dim : whole.folding.order) {
    const int64_t stride = ByteStride(operand, static_cast<int>(dim));
    if (!strides.empty() && stride == strides.back() * member.sizes.back()) {
      member.sizes.back() *= operand.sizes()[dim];
    } else {
      member.sizes.push_back(operand.sizes()[dim]);
      strides.push_back(stride);
    }
  }
  return member;
}

Outcome BuildGroup(const Graph& graph, absl::Span<const Standing> standings,
                   absl::Span<const Member> members, int action) {
  std::optional<Space> space = SpaceOf(graph, members);
  while (space) {
    std::optional<Dims> sizes = space->Sizes();
    if (!sizes) break;
    Builder builder(graph, standings, *space, *std::move(sizes), action);
    if (std::optional<Outcome> outcome = builder.Build(members)) {
      return *std::move(outcome);
    }
    space->cuts.insert(builder.wanted_cut());
  }
  return Misfit();
}

}  // namespace gemops::fuse
