#include "gemops/fuse/cuda/layout.h"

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
         is_aligned(each.bounds.stride) &&
         std::all_of(strides.begin() + 1, strides.end(), is_aligned);
}

// Neighbouring threads' accesses should leave no gaps: so a pack is a vector of
// the widest dtype that carries bytes, and single if a store cannot be packed.
void ChoosePacks(const Program& program, Layout& layout) {
  int widest = 1;
  int loads = 0;
  bool stores_packs = true;
  for (const Instruction& each : program.instructions) {
    if (each.access.node < 0 || (each.varies & 1) == 0) continue;
    const bool is_streamed = each.varies == program.all_axes();
    widest = std::max(widest, SizeOf(each.dtype) / (is_streamed ? 1 : 2));
    loads += is_streamed && each.kind == Instruction::Kind::kLoad;
    stores_packs &= each.kind == Instruction::Kind::kLoad || IsPacked(each, 4);
  }
  const auto suits = [&](int width) {
    return program.rank() == 1 ? program.sizes[0] >= width
                               : program.sizes[0] % width == 0;
  };
  if (!stores_packs || !suits(4)) return;
  layout.width = widest <= 2 && suits(8) ? 8 : 4;
  layout.packs = layout.width == 8 && loads > 1 ? 1 : 2;
}

// By a row's length alone, so that its bits do not depend on its batch.
int64_t RowCrew(int64_t packs, int in_hand) {
  const auto holding = static_cast<uint64_t>(CeilDiv(packs, in_hand));
  if (holding <= kLeastRowThreads) return std::bit_ceil(holding);
  if (holding <= kMostRowThreads) return CeilDiv(holding, kWarp) * kWarp;
  return holding <= 8 * kMostRowThreads ? kThreads : kMostRowThreads;
}

// A warp lies across the columns, or more threads if those are short.
int64_t ColumnCrew(int64_t packs, int64_t length) {
  int64_t crew = kWarp;
  while (crew < kThreads && kThreads / crew * kFoldedPacks > length) crew *= 2;
  return std::min<int64_t>(crew, std::bit_ceil(static_cast<uint64_t>(packs)));
}

}  // namespace

Program InSquares(Program program) {
  constexpr int64_t kSide = 32;
  const int turned = program.TransposedAxis();
  if (turned == 0) return program;
  // Short sides are taken whole.
  const auto side_of = [](int64_t size) {
    return size <= 2 * kSide ? size : std::gcd(size, kSide);
  };
  const int64_t columns = side_of(program.sizes[0]);
  const int64_t rows = side_of(program.sizes[turned]);
  // Axis `turned` gets a part in front, and so does axis 0, in front of that.
  const auto split = [&](Dims& dims, auto inner, auto outer) {
    const int64_t parts[] = {inner(dims[0], columns),
                             inner(dims[turned], rows)};
    dims[0] = outer(dims[0], columns);
    dims[turned] = outer(dims[turned], rows);
    dims.insert(dims.begin(), std::begin(parts), std::end(parts));
  };
  split(
      program.sizes, [](int64_t, int64_t side) { return side; },
      std::divides());
  for (Instruction& each : program.instructions) {
    if (each.access.node < 0) continue;
    split(
        each.access.strides, [](int64_t stride, int64_t) { return stride; },
        std::multiplies());
  }
  program.Tidy();
  return program;
}

Layout::Layout(const Program& program) {
  int64_t inner = program.InnerCount();
  int64_t outer = program.OuterCount();
  if (program.form == Form::kMap) {
    ChoosePacks(program, *this);
    inner *= std::exchange(outer, 1);
  } else if (program.sizes[0] % 4 == 0) {
    width = 4;
  }
  geometry.tail = inner % width;
  const int64_t elements = std::exchange(inner, inner / width);

  int64_t piece = program.piece;
  int64_t crew = 1;
  threads = kThreads;
  if (program.form == Form::kRows) {
    piece /= width;
    // Few elements a thread would leave it little but the merges to do.
    if (width == 1 && piece > 4 * kFoldedPacks) packs = 4 * kFoldedPacks;
    crew = RowCrew(piece, packs);
    loops = piece > crew * packs;
    threads = std::max<int>(crew, kLeastRowThreads);
  } else if (program.form == Form::kColumns) {
    crew = ColumnCrew(inner, std::min(piece, outer));
    loops = true;
  }
  geometry.piece = piece;
  geometry.crew = cuda::Divider(crew);
  Cover(program.form, outer, elements);
  fits = program.rank() <= kMaxAxes &&
         std::max(geometry.tail != 0 ? elements : inner, blocks) <=
             cuda::kMaxCount;
  for (int axis = 0; fits && axis < program.rank(); ++axis) {
    geometry.sizes[axis] =
        cuda::Divider(program.sizes[axis] / (axis == 0 ? width : 1));
  }
}

void Layout::Cover(Form form, int64_t outer, int64_t inner) {
  inner /= width;
  const int64_t crew = geometry.crew.divisor;
  int64_t pieces = 1;
  if (form == Form::kMap) {
    blocks = CeilDiv(inner, int64_t{kThreads} * packs);
  } else if (form == Form::kRows) {
    pieces = CeilDiv(inner, geometry.piece);
    blocks = CeilDiv(outer, threads / crew) * pieces;
  } else {
    pieces = CeilDiv(outer, geometry.piece);
    blocks = CeilDiv(inner, crew) * pieces;
  }
  geometry.inner = inner;
  geometry.outer = outer;
  geometry.pieces = pieces;
}

Spread Layout::SpreadOf(const Instruction& access) const {
  if ((access.varies & 1) == 0) return Spread::kRepeated;
  return IsPacked(access, width) ? Spread::kPacked : Spread::kScattered;
}

}  // namespace gemops::fuse
