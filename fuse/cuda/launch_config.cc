#include "gemops/fuse/cuda/launch_config.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>

#include "gemops/device/cuda/block.h"

namespace gemops::fuse {
namespace {

using cuda::CeilDiv;
using cuda::kThreads;
using cuda::kWarp;

// Short rows share a block of this many threads.
constexpr int kLeastRowThreads = 128;

bool HasPredicatedLoad(const Kernel& kernel) {
  return std::ranges::count(kernel.instructions, Opcode::kPredicatedLoad,
                            &Instruction::opcode) > 0;
}

bool IsPacked(const Instruction& each, int width) {
  const Dims& strides = each.access.strides;
  const int64_t bytes =
      std::min(width * SizeOf(each.dtype), cuda::kVectorBytes);
  const auto is_aligned = [&](int64_t offset) { return offset % bytes == 0; };
  return strides[0] == SizeOf(each.dtype) && is_aligned(each.access.offset) &&
         (each.opcode != Opcode::kGather ||
          is_aligned(BoundsOf(each).stride)) &&
         std::all_of(strides.begin() + 1, strides.end(), is_aligned);
}

// Chooses a map's packs so that neighbouring threads' accesses leave no gaps. A
// pack is one vector of the widest dtype that the kernel streams, or a single
// element if some store cannot be packed.
void ChoosePacks(const Kernel& kernel, LaunchConfig& config) {
  int widest = 1;
  int loads = 0;
  bool stores_packs = true;
  for (const Instruction& each : kernel.instructions) {
    if (each.access.node < 0 || (each.varying_axes & 1) == 0) continue;
    const bool is_streamed = each.varying_axes == kernel.all_axes();
    widest = std::max(widest, SizeOf(each.dtype) / (is_streamed ? 1 : 2));
    loads += is_streamed && each.reads_memory();
    stores_packs &= each.reads_memory() || IsPacked(each, 4);
  }
  const auto suits = [&](int width) {
    return kernel.rank() == 1 ? kernel.sizes[0] >= width
                              : kernel.sizes[0] % width == 0;
  };
  if (!stores_packs || !suits(4)) return;
  config.width = widest <= 2 && suits(8) ? 8 : 4;
  config.packs = config.width == 8 && loads > 1 ? 1 : 2;
}

// Whether a map's rows are long, and it has values for each. Those are then
// found once for all of a thread's packs, and not again for each.
bool GainsByRows(const Kernel& kernel, int width) {
  const auto is_for_each_row = [](const Instruction& each) {
    return each.varying_axes != 0 && (each.varying_axes & 1) == 0;
  };
  return kernel.sizes[0] / width >= 2 * kThreads * kReducedPacks &&
         std::ranges::count_if(kernel.instructions, is_for_each_row) > 1;
}

// The same for a map with several values for each column. Loading those for
// each pack would keep the L1 cache busier than the map keeps memory.
bool GainsByColumns(const Kernel& kernel) {
  const auto is_for_each_column = [](const Instruction& each) {
    return each.reads_memory() && each.varying_axes == 1;
  };
  return kernel.rank() > 1 &&
         std::ranges::count_if(kernel.instructions, is_for_each_column) > 2;
}

// This goes by a row's length alone, so that its bits do not depend on its
// batch.
int64_t ThreadsPerRow(int64_t packs, int in_hand) {
  const auto holding = static_cast<uint64_t>(CeilDiv(packs, in_hand));
  if (holding <= kLeastRowThreads) return std::bit_ceil(holding);
  if (holding <= kMostRowThreads) return CeilDiv(holding, kWarp) * kWarp;
  return holding <= 8 * kMostRowThreads ? kThreads : kMostRowThreads;
}

// A block has one warp across the columns, or more threads if they are short.
// If that would leave threads idle in the last strip, it has equal strips of up
// to twice the width.
int64_t ThreadsAcrossColumns(int64_t packs, int64_t length) {
  int64_t group_size = kWarp;
  while (group_size < kThreads &&
         kThreads / group_size * kReducedPacks > length) {
    group_size *= 2;
  }
  if (packs % group_size == 0) return group_size;
  const int64_t widest = std::min<int64_t>(2 * group_size, kThreads);
  return CeilDiv(packs, CeilDiv(packs, widest));
}

// Whether a kernel of rows moves only halves, and reduces them several times.
// Combining totals is then much of its work, and one warp does that faster.
bool GainsByOneWarp(const Kernel& kernel) {
  const auto moves_wide = [&](const Instruction& each) {
    return each.access.node >= 0 && each.varying_axes == kernel.all_axes() &&
           SizeOf(each.dtype) > 2;
  };
  return kernel.column_piece == 0 &&
         std::ranges::none_of(kernel.instructions, moves_wide) &&
         std::ranges::count(kernel.instructions, Opcode::kReduce,
                            &Instruction::opcode) > 2;
}

}  // namespace

Kernel TileForTranspose(Kernel kernel) {
  constexpr int64_t kSide = 32;
  const int turned = kernel.TransposedAxis();
  // A predicated load's box would not be a box of the split axes.
  if (turned == 0 || HasPredicatedLoad(kernel)) return kernel;
  // Short sides are taken whole.
  const auto side_of = [](int64_t size) {
    return size <= 2 * kSide ? size : std::gcd(size, kSide);
  };
  const int64_t columns = side_of(kernel.sizes[0]);
  const int64_t rows = side_of(kernel.sizes[turned]);
  // Axis `turned` gets a part in front, and so does axis 0, in front of that.
  const auto split = [&](Dims& dims, auto inner, auto outer) {
    const int64_t parts[] = {inner(dims[0], columns),
                             inner(dims[turned], rows)};
    dims[0] = outer(dims[0], columns);
    dims[turned] = outer(dims[turned], rows);
    dims.insert(dims.begin(), std::begin(parts), std::end(parts));
  };
  split(
      kernel.sizes, [](int64_t, int64_t side) { return side; }, std::divides());
  for (Instruction& each : kernel.instructions) {
    if (!each.has_access()) continue;
    split(
        each.access.strides, [](int64_t stride, int64_t) { return stride; },
        std::multiplies());
  }
  kernel.Simplify();
  return kernel;
}

LaunchConfig::LaunchConfig(const Kernel& kernel, bool takes_packs)
    : walk(kernel.traversal),
      threads(kThreads),
      column_piece_(kernel.column_piece) {
  int64_t inner = kernel.InnerCount();
  int64_t outer = kernel.OuterCount();
  if (walk != Traversal::kMap) {
    width = kernel.sizes[0] % 4 == 0 ? 4 : 1;
  } else if (takes_packs) {
    ChoosePacks(kernel, *this);
  } else {
    packs = 1;
  }

  int64_t piece = kernel.piece;
  int64_t group_size = 1;
  if (walk == Traversal::kMap && takes_packs && GainsByRows(kernel, width)) {
    walk = Traversal::kRows;
    packs = kReducedPacks;
    group_size = kThreads;
    piece = group_size * packs;
  } else if (walk == Traversal::kMap && width > 1 && GainsByColumns(kernel)) {
    walk = Traversal::kColumns;
    width = 4;
    packs = kReducedPacks;
    group_size = ThreadsAcrossColumns(inner / width, outer);
    piece = kThreads / group_size * packs;
  } else if (walk == Traversal::kMap) {
    inner *= std::exchange(outer, 1);
  } else if (walk == Traversal::kRows) {
    piece /= width;
    // With only a few elements each, threads would spend their time combining
    // totals.
    if (width == 1 && piece > 4 * kReducedPacks) packs = 4 * kReducedPacks;
    if (width > 1 && piece > kWarp * packs && piece <= kWarp * packs * 2 &&
        GainsByOneWarp(kernel)) {
      packs = CeilDiv(piece, 2 * kWarp) * 2;
    }
    group_size = ThreadsPerRow(piece, packs);
    loops = piece > group_size * packs;
    // A last pack that no thread wants would still cost its arithmetic.
    if (width > 1 && piece <= group_size * (packs - 1)) --packs;
    const int least = column_piece_ > 0 && group_size <= kLeastRowThreads
                          ? kThreads
                          : kLeastRowThreads;
    threads = std::max<int>(group_size, least);
  } else {
    group_size = ThreadsAcrossColumns(inner / width, std::min(piece, outer));
    loops = true;
  }
  geometry.tail = inner % width;
  geometry.piece = piece;
  geometry.group_size = cuda::Divider(group_size);
  Cover(outer, inner);
  const bool counts_elements = geometry.tail != 0 || HasPredicatedLoad(kernel);
  fits = kernel.rank() <= kMaxAxes &&
         std::max({counts_elements ? inner : inner / width, outer, blocks}) <=
             cuda::kMaxCount;
  for (int axis = 0; fits && axis < kernel.rank(); ++axis) {
    geometry.sizes[axis] =
        cuda::Divider(kernel.sizes[axis] / (axis == 0 ? width : 1));
  }
}

LaunchConfig LaunchConfig::ForReduction(Traversal traversal, int64_t outer,
                                        int64_t inner) const {
  LaunchConfig config = *this;
  config.column_piece_ = 0;
  if (traversal != walk) {
    // As many threads share a column as the kernel's block has groups.
    const int64_t groups = threads / geometry.group_size.divisor;
    config.walk = traversal;
    config.threads = kThreads;
    config.geometry.group_size = cuda::Divider(kThreads / groups);
  } else if (column_piece_ > 0) {
    config.geometry.piece = geometry.inner;
  }
  config.Cover(outer, inner);
  return config;
}

LaunchConfig LaunchConfig::ForLength(int64_t length) const {
  LaunchConfig config = *this;
  config.geometry.tail = length % width;
  config.Cover(1, length);
  config.blocks = std::max<int64_t>(config.blocks, 1);
  return config;
}

void LaunchConfig::Cover(int64_t outer, int64_t inner) {
  inner /= width;
  const int64_t group_size = geometry.group_size.divisor;
  int64_t pieces = 1;
  if (walk == Traversal::kMap) {
    blocks = CeilDiv(inner, int64_t{kThreads} * packs);
  } else if (column_piece_ > 0) {
    geometry.piece = column_piece_;
    blocks = CeilDiv(outer, column_piece_);
  } else if (walk == Traversal::kRows) {
    pieces = CeilDiv(inner, geometry.piece);
    blocks = CeilDiv(outer, threads / group_size) * pieces;
  } else {
    pieces = CeilDiv(outer, geometry.piece);
    blocks = CeilDiv(inner, group_size) * pieces;
  }
  geometry.inner = inner;
  geometry.outer = outer;
  geometry.pieces = pieces;
}

AccessPattern LaunchConfig::PatternOf(const Instruction& access) const {
  if ((access.varying_axes & 1) == 0) return AccessPattern::kRepeated;
  return IsPacked(access, width) ? AccessPattern::kPacked
                                 : AccessPattern::kScattered;
}

}  // namespace gemops::fuse
