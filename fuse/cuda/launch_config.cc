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

// This goes by a row's length alone, so that its bits do not depend on its
// batch.
int64_t ThreadsPerRow(int64_t packs, int in_hand) {
  const auto holding = static_cast<uint64_t>(CeilDiv(packs, in_hand));
  if (holding <= kLeastRowThreads) return std::bit_ceil(holding);
  if (holding <= kMostRowThreads) return CeilDiv(holding, kWarp) * kWarp;
  return holding <= 8 * kMostRowThreads ? kThreads : kMostRowThreads;
}

// A block has one warp across the columns, or more threads if they are short.
int64_t ThreadsAcrossColumns(int64_t packs, int64_t length) {
  int64_t group_size = kWarp;
  while (group_size < kThreads &&
         kThreads / group_size * kReducedPacks > length) {
    group_size *= 2;
  }
  return std::min<int64_t>(group_size,
                           std::bit_ceil(static_cast<uint64_t>(packs)));
}

}  // namespace

Kernel TileForTranspose(Kernel kernel) {
  constexpr int64_t kSide = 32;
  const int turned = kernel.TransposedAxis();
  // A predicated load's box would not be a box of the split axes.
  if (turned == 0 ||
      std::ranges::count(kernel.instructions, Opcode::kPredicatedLoad,
                         &Instruction::opcode) > 0) {
    return kernel;
  }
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
    if (each.access.node < 0) continue;
    split(
        each.access.strides, [](int64_t stride, int64_t) { return stride; },
        std::multiplies());
  }
  kernel.Simplify();
  return kernel;
}

LaunchConfig::LaunchConfig(const Kernel& kernel, bool takes_packs) {
  int64_t inner = kernel.InnerCount();
  int64_t outer = kernel.OuterCount();
  if (kernel.traversal == Traversal::kMap) {
    if (takes_packs) {
      ChoosePacks(kernel, *this);
    } else {
      packs = 1;
    }
    inner *= std::exchange(outer, 1);
  } else if (kernel.sizes[0] % 4 == 0) {
    width = 4;
  }
  geometry.tail = inner % width;
  const int64_t elements = std::exchange(inner, inner / width);

  int64_t piece = kernel.piece;
  int64_t group_size = 1;
  threads = kThreads;
  if (kernel.traversal == Traversal::kRows) {
    piece /= width;
    // With only a few elements each, threads would spend their time combining
    // totals.
    if (width == 1 && piece > 4 * kReducedPacks) packs = 4 * kReducedPacks;
    group_size = ThreadsPerRow(piece, packs);
    loops = piece > group_size * packs;
    threads = std::max<int>(group_size, kLeastRowThreads);
  } else if (kernel.traversal == Traversal::kColumns) {
    group_size = ThreadsAcrossColumns(inner, std::min(piece, outer));
    loops = true;
  }
  geometry.piece = piece;
  geometry.group_size = cuda::Divider(group_size);
  Cover(kernel.traversal, outer, elements);
  fits = kernel.rank() <= kMaxAxes &&
         std::max(geometry.tail != 0 ? elements : inner, blocks) <=
             cuda::kMaxCount;
  for (int axis = 0; fits && axis < kernel.rank(); ++axis) {
    geometry.sizes[axis] =
        cuda::Divider(kernel.sizes[axis] / (axis == 0 ? width : 1));
  }
}

void LaunchConfig::Cover(Traversal traversal, int64_t outer, int64_t inner) {
  inner /= width;
  const int64_t group_size = geometry.group_size.divisor;
  int64_t pieces = 1;
  if (traversal == Traversal::kMap) {
    blocks = CeilDiv(inner, int64_t{kThreads} * packs);
  } else if (traversal == Traversal::kRows) {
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
