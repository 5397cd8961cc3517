#include "gemops/fuse/schedule/coordinates.h"

#include <algorithm>

namespace gemops::fuse {
namespace {

// In bytes, along a dim of the node; 0 where the operand is broadcast.
SymInt StrideAlong(const SymTensor& operand, const Node& node, int dim) {
  const int64_t own = dim - (node.result.rank() - operand.rank());
  if (own < 0 || operand.sizes[own] == 1) return 0;
  return operand.strides[own] * SizeOf(operand.dtype);
}

}  // namespace

Coordinates::Coordinates(const Node& node, const SymAccess& access,
                         const SymDims& sizes)
    : node_(node) {
  FindRuns();
  fits_ = Follow(access, sizes);
}

void Coordinates::FindRuns() {
  const SymTensor& result = node_.result;
  for (int dim = 0; dim < result.rank(); ++dim) {
    if (result.sizes[dim] == 1) continue;
    runs_.push_back(
        {dim, result.sizes[dim], result.strides[dim] * SizeOf(result.dtype)});
  }
  std::ranges::sort(
      runs_, [](const Run& a, const Run& b) { return a.stride < b.stride; });
  // A dim of which an operand has only a part makes a run of its own.
  const auto is_cut = [&](const Run& run) {
    if (const auto* concat = node_.As<ConcatNode>()) {
      return run.dim == concat->dim;
    }
    return node_.As<PasteNode>() &&
           node_.operands[0].sizes[run.dim] != result.sizes[run.dim];
  };
  for (size_t i = runs_.size(); i-- > 1;) {
    Run& inner = runs_[i - 1];
    const auto continues = [&](const SymTensor& operand) {
      return StrideAlong(operand, node_, runs_[i].dim) ==
             StrideAlong(operand, node_, inner.dim) * inner.size;
    };
    if (is_cut(inner) || is_cut(runs_[i]) ||
        !std::ranges::all_of(node_.operands, continues)) {
      continue;
    }
    inner.size *= runs_[i].size;
    runs_.erase(runs_.begin() + i);
  }
}

bool Coordinates::Follow(const SymAccess& access, const SymDims& sizes) {
  for (Run& run : runs_) {
    run.start = run.lowest = run.highest =
        access.offset / run.stride % run.size;
  }
  moves_.resize(sizes.size());
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const SymInt stride = access.strides[axis];
    if (stride == 0 || sizes[axis] == 1) continue;
    int index = static_cast<int>(runs_.size()) - 1;
    while (runs_[index].stride > Abs(stride)) --index;
    Run& run = runs_[index];
    if (stride % run.stride != 0) return false;
    const SymInt step = stride / run.stride;
    const SymInt reach = (sizes[axis] - 1) * step;
    if (Abs(reach) >= run.size) {
      const SymInt within = run.size / Abs(step);
      if (run.size % step == 0 && sizes[axis] % within == 0) {
        split_axis_ = axis;
        split_size_ = within;
      }
      return false;
    }
    (step < 0 ? run.lowest : run.highest) += reach;
    moves_[axis] = {index, step};
  }
  return std::ranges::all_of(runs_, [](const Run& run) {
    return run.lowest >= 0 && run.highest < run.size;
  });
}

const Coordinates::Run* Coordinates::ConcatRun() const {
  const ConcatNode* concat = node_.As<ConcatNode>();
  if (concat == nullptr) return nullptr;
  const auto* found = std::ranges::find(runs_, concat->dim, &Run::dim);
  return found != runs_.end() ? found : nullptr;
}

SymInt Coordinates::lowest() const {
  return ConcatRun() ? ConcatRun()->lowest : 0;
}
SymInt Coordinates::highest() const {
  return ConcatRun() ? ConcatRun()->highest : 0;
}

SymAccess Coordinates::Into(const SymTensor& operand,
                            const SymDims& start) const {
  SymAccess access = {operand.node, operand.offset};
  for (const Run& run : runs_) {
    access.offset += (run.start - (start.empty() ? 0 : start[run.dim])) *
                     StrideAlong(operand, node_, run.dim);
  }
  for (const Move& move : moves_) {
    access.strides.push_back(
        move.run < 0
            ? 0
            : move.step * StrideAlong(operand, node_, runs_[move.run].dim));
  }
  return access;
}

std::optional<SymDims> Coordinates::WindowsOf(const SymTensor& operand,
                                              const SymDims& start,
                                              const SymDims& sizes) const {
  SymDims windows;
  for (const SymInt& size : sizes) windows.insert(windows.end(), {0, size});
  for (int index = 0; index < std::ssize(runs_); ++index) {
    const Run& run = runs_[index];
    if (operand.sizes[run.dim] == node_.result.sizes[run.dim]) continue;
    const SymInt first = start[run.dim];
    const SymInt last = first + operand.sizes[run.dim] - 1;
    if (first <= run.lowest && run.highest <= last) continue;
    if (run.highest < first || last < run.lowest) {
      return SymDims(windows.size(), 0);
    }
    if (std::ranges::count(moves_, index, &Move::run) > 1) return std::nullopt;

    const size_t axis =
        std::ranges::find(moves_, index, &Move::run) - moves_.begin();
    const bool rises = moves_[axis].step > 0;
    const SymInt step = Abs(moves_[axis].step);
    // How far the access has to go to enter the box, and how far it can go in
    // it.
    const SymInt to_enter =
        Max(rises ? first - run.start : run.start - last, 0);
    const SymInt to_leave = rises ? last - run.start : run.start - first;
    windows[2 * axis] = (to_enter + step - 1) / step;
    windows[2 * axis + 1] = Min(to_leave / step + 1, sizes[axis]);
  }
  return windows;
}

Coordinates::Crossing Coordinates::Crosses(const SymInt& border) const {
  int longest = 0;
  SymInt step = 0;
  for (int axis = 0; axis < std::ssize(moves_); ++axis) {
    const Move& move = moves_[axis];
    if (move.run >= 0 && &runs_[move.run] == ConcatRun() &&
        Abs(move.step) > Abs(step)) {
      longest = axis;
      step = move.step;
    }
  }
  const SymInt distance = step > 0 ? border - lowest() : highest() + 1 - border;
  return {longest, (distance - 1) / Abs(step) + 1};
}

}  // namespace gemops::fuse
