#include "gemops/fuse/coordinates.h"

#include <algorithm>
#include <cstdlib>

namespace gemops::fuse {
namespace {

// In bytes, along a dim of the node; 0 where the operand is broadcast.
int64_t StrideAlong(const View& operand, const Node& node, int dim) {
  const int64_t own = dim - (std::ssize(node.spec.sizes) - operand.rank());
  if (own < 0 || operand.sizes()[own] == 1) return 0;
  return operand.strides()[own] * SizeOf(operand.dtype());
}

}  // namespace

Coordinates::Coordinates(const Node& node, const Access& access, DimSpan sizes)
    : node_(node) {
  FindRuns();
  fits_ = Follow(access, sizes);
}

void Coordinates::FindRuns() {
  const TensorSpec& spec = node_.spec;
  for (int dim = 0; dim < std::ssize(spec.sizes); ++dim) {
    if (spec.sizes[dim] == 1) continue;
    runs_.push_back(
        {dim, spec.sizes[dim], spec.strides[dim] * SizeOf(spec.dtype)});
  }
  std::ranges::sort(runs_, {}, &Run::stride);
  const auto is_joined = [&](const Run& run) {
    return node_.kind == Node::Kind::kCat && run.dim == node_.index;
  };
  for (size_t i = runs_.size(); i-- > 1;) {
    Run& inner = runs_[i - 1];
    const auto continues = [&](const View& operand) {
      return StrideAlong(operand, node_, runs_[i].dim) ==
             StrideAlong(operand, node_, inner.dim) * inner.size;
    };
    if (is_joined(inner) || is_joined(runs_[i]) ||
        !std::ranges::all_of(node_.operands, continues)) {
      continue;
    }
    inner.size *= runs_[i].size;
    runs_.erase(runs_.begin() + i);
  }
}

bool Coordinates::Follow(const Access& access, DimSpan sizes) {
  for (Run& run : runs_) {
    run.start = run.lowest = run.highest =
        access.offset / run.stride % run.size;
  }
  moves_.resize(sizes.size());
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const int64_t stride = access.strides[axis];
    if (stride == 0 || sizes[axis] == 1) continue;
    int index = static_cast<int>(runs_.size()) - 1;
    while (runs_[index].stride > std::abs(stride)) --index;
    Run& run = runs_[index];
    if (stride % run.stride != 0) return false;
    const int64_t step = stride / run.stride;
    const int64_t reach = (sizes[axis] - 1) * step;
    if (std::abs(reach) >= run.size) {
      const int64_t within = run.size / std::abs(step);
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

const Coordinates::Run* Coordinates::Joined() const {
  if (node_.kind != Node::Kind::kCat) return nullptr;
  const auto* found = std::ranges::find(runs_, node_.index, &Run::dim);
  return found != runs_.end() ? found : nullptr;
}

int64_t Coordinates::lowest() const { return Joined() ? Joined()->lowest : 0; }
int64_t Coordinates::highest() const {
  return Joined() ? Joined()->highest : 0;
}

Access Coordinates::Into(const View& operand, int64_t start) const {
  const Place place = Place::Of(operand);
  Access access = {place.node, place.offset};
  for (const Run& run : runs_) {
    access.offset += (run.start - (&run == Joined() ? start : 0)) *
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

Coordinates::Crossing Coordinates::Crosses(int64_t border) const {
  int longest = 0;
  int64_t step = 0;
  for (int axis = 0; axis < std::ssize(moves_); ++axis) {
    const Move& move = moves_[axis];
    if (move.run >= 0 && &runs_[move.run] == Joined() &&
        std::abs(move.step) > std::abs(step)) {
      longest = axis;
      step = move.step;
    }
  }
  const int64_t distance =
      step > 0 ? border - lowest() : highest() + 1 - border;
  return {longest, (distance - 1) / std::abs(step) + 1};
}

}  // namespace gemops::fuse
