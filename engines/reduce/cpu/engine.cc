// Runs a reduction's tiling: reduces tiles into partials, merges those in a
// fixed order, and writes the results.

#include "gemops/engines/reduce/cpu/engine.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/engines/reduce/cpu/tiling.h"
#include "gemops/ops/cpu/copy.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"
#include "gemops/ops/cpu/workspace.h"
#include "gemops/ops/launch.h"

namespace gemops::cpu {
namespace {

// The output has no stride along reduced axes, so the reduced loop reuses the
// output's slot to count element indices.
constexpr int kCounterSlot = kValuesSlot;

// The space for one total or one index. No total is wider than an int64_t.
constexpr int64_t kWordBytes = sizeof(int64_t);

struct Strip {
  Accumulators partials() { return {totals, indices}; }

  alignas(kCacheLine) std::byte totals[kMaxStrip * kWordBytes];
  alignas(kCacheLine) int64_t indices[kMaxStrip];
};

Nest WithIndices(const Nest& reduced) {
  Nest counted;
  int64_t step = 1;
  for (NestAxis axis : reduced) {
    axis.stride[kCounterSlot] = step;
    step *= axis.size;
    counted.axes[counted.rank++] = axis;
  }
  return counted;
}

// Copies `layers` tiles, `stride` bytes apart, side by side.
void StageLayers(Tile from, Extent extent, int64_t layers, int64_t stride,
                 const Tile& to) {
  // Loops over the layers or the rows, whichever are fewer, so that there are
  // few calls of CopyTile.
  if (layers <= extent.rows) {
    for (int64_t i = 0; i < layers; ++i, from.data += stride) {
      CopyTile(from, to.At(0, i * extent.columns), extent);
    }
    return;
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    CopyTile({from.At(row, 0).data, from.dtype, stride, from.column_stride},
             Tile::Dense(to.At(row, 0).data, to.dtype, extent.columns),
             {layers, extent.columns});
  }
}

bool FindsIndices(const Iteration& iteration) {
  return iteration.slots[kIndicesSlot].data != nullptr;
}

int LayerAxis(int64_t layers) { return layers > 1 ? 1 : kMaxRank; }

// Turns `outputs` totals into means, or into the booleans of any and all, as
// `iteration.finish` asks.
void FinishTotals(const Iteration& iteration, Accumulators partials,
                  int64_t outputs) {
  if (iteration.finish == Finish::kTotal) return;
  const int64_t count = iteration.reduced.Count();
  if (iteration.finish == Finish::kMean) {
    return DivideAll(reinterpret_cast<double*>(partials.totals), outputs,
                     count);
  }
  auto* const totals = reinterpret_cast<int64_t*>(partials.totals);
  const int64_t least = iteration.finish == Finish::kAny ? 1 : count;
  for (int64_t i = 0; i < outputs; ++i) totals[i] = totals[i] >= least;
}

class TileReducer {
 public:
  // Each element of `iteration` stands for `copies` equal ones. `is_counted`
  // says that its reduced loop already has index strides; see WithIndices.
  TileReducer(const ReduceLoops& loops, const Iteration& iteration,
              int64_t copies, bool is_counted = false)
      : loops_(loops),
        iteration_(iteration),
        copies_(copies),
        tiling_(iteration, /*layers_reduced=*/!is_counted),
        counted_(is_counted ? iteration.reduced
                            : WithIndices(iteration.reduced)),
        index_step_(
            counted_.AxisOrUnit(tiling_.reduced_axis).stride[kCounterSlot]),
        kept_(iteration.loop, kReduceSlots, LayerAxis(tiling_.kept_layers),
              tiling_.kept_axis, {tiling_.kept_layers, tiling_.tile_kept}),
        reduced_(counted_, kReduceSlots, LayerAxis(tiling_.reduced_layers),
                 tiling_.reduced_axis,
                 {tiling_.reduced_layers, tiling_.tile_reduced}),
        finds_indices_(FindsIndices(iteration)) {}

  absl::Status Run(const Stream& stream) const {
    const int64_t chunks = tiling_.Chunks(kept_.count(), reduced_.count());
    if (chunks > 1) return RunInChunks(stream, chunks);
    ForEachKeptTile(stream, tiling_.Cost(),
                    [&](int64_t, const Offsets& at, Extent outputs) {
                      const Borrowed<Strip> strip;
                      ReduceTiles(at, outputs, 0, reduced_.count(), *strip);
                      Write(at, outputs, strip->partials());
                    });
    return absl::OkStatus();
  }

 private:
  template <class Visitor>
  void ForEachKeptTile(const Stream& stream, double bytes,
                       Visitor visit) const {
    ParallelForBytes(stream.executor(), kept_.count(), bytes,
                     [&](int64_t tile, int64_t end) {
                       kept_.Visit(tile, end,
                                   [&](const Offsets& at, Extent extent) {
                                     visit(tile++, at, extent);
                                   });
                     });
  }

  absl::Status RunInChunks(const Stream& stream, int64_t chunks) const {
    const int64_t pieces = kept_.count() * chunks;
    const int64_t half = tiling_.kept_layers * tiling_.tile_kept * kWordBytes;
    Scratch scratch(stream);
    GEMOPS_RETURN_IF_ERROR(scratch.Allocate(pieces * 2 * half));
    const auto saved = [&](int64_t tile, int64_t chunk) -> Accumulators {
      std::byte* totals = scratch.data() + (tile * chunks + chunk) * 2 * half;
      return {totals, reinterpret_cast<int64_t*>(totals + half)};
    };
    const auto first_of = [&](int64_t chunk) {
      return reduced_.count() * chunk / chunks;
    };

    const auto reduce_piece = [&](int64_t tile, int64_t chunk) {
      kept_.Visit(tile, tile + 1, [&](const Offsets& at, Extent extent) {
        const Borrowed<Strip> strip;
        ReduceTiles(at, extent, first_of(chunk), first_of(chunk + 1), *strip);
        const Accumulators to = saved(tile, chunk);
        std::memcpy(to.totals, strip->totals,
                    extent.Count() * SizeOf(loops_.total));
        if (finds_indices_) {
          std::copy_n(strip->indices, extent.Count(), to.indices);
        }
      });
    };
    ParallelForBytes(stream.executor(), pieces, tiling_.Cost(),
                     [&](int64_t begin, int64_t end) {
                       for (int64_t piece = begin; piece < end; ++piece) {
                         reduce_piece(piece / chunks, piece % chunks);
                       }
                     });

    ForEachKeptTile(stream, static_cast<double>(pieces * half),
                    [&](int64_t tile, const Offsets& at, Extent outputs) {
                      for (int64_t chunk = 1; chunk < chunks; ++chunk) {
                        loops_.merge(saved(tile, chunk), saved(tile, 0),
                                     outputs.Count());
                      }
                      Write(at, outputs, saved(tile, 0));
                    });
    return absl::OkStatus();
  }

  // Reduces reduced tiles [begin, end) of the `outputs` outputs at `at`.
  void ReduceTiles(const Offsets& at, Extent outputs, int64_t begin,
                   int64_t end, Strip& strip) const {
    const Slot& input = iteration_.slots[kReduceInputSlot];
    const Borrowed<Stage> stage;
    bool fresh = true;
    reduced_.Visit(begin, end, [&](const Offsets& offsets, Extent along) {
      Tile tile = {
          input.data + at[kReduceInputSlot] + offsets[kReduceInputSlot],
          input.dtype, tiling_.kept.stride[kReduceInputSlot],
          tiling_.reduced.stride[kReduceInputSlot]};
      Extent extent = {outputs.columns, along.columns};
      if (!tiling_.by_rows) {
        tile = tile.Transposed();
        std::swap(extent.rows, extent.columns);
      }
      if (tiling_.staged) {
        const int64_t layers = outputs.rows * along.rows;
        const Tile dense = Tile::Dense(stage->bytes, iteration_.dtype,
                                       layers * extent.columns);
        const Nest& layered =
            outputs.rows > 1 ? iteration_.loop : iteration_.reduced;
        StageLayers(tile, extent, layers,
                    layered.AxisOrUnit(1).stride[kReduceInputSlot], dense);
        tile = dense;
        extent.columns *= layers;
      }
      const ReduceTile work = {tile.data,   tile.row_stride,
                               extent,      offsets[kCounterSlot],
                               index_step_, fresh};
      if (tiling_.by_rows) {
        loops_.rows(work, strip.partials());
      } else {
        ReduceJoinedRows(work, strip);
      }
      fresh = false;
    });
    Unjoin(outputs.columns, strip);
  }

  void ReduceJoinedRows(const ReduceTile& tile, Strip& strip) const {
    const int64_t joined = tiling_.rows_joined;
    const auto [rows, columns] = tile.extent;
    ReduceTile wide = {tile.data,
                       tile.row_stride * joined,
                       {rows / joined, columns * joined},
                       tile.first_index,
                       tile.index_step * joined,
                       tile.fresh};
    loops_.columns(wide, strip.partials());
    if (rows % joined == 0) return;
    wide.data += wide.extent.rows * wide.row_stride;
    wide.first_index += wide.extent.rows * wide.index_step;
    wide.extent = {1, rows % joined * columns};
    wide.fresh = false;
    loops_.columns(wide, strip.partials());
  }

  // Merges the partials of rows that were read as one wide row, leaving one
  // partial for each output.
  void Unjoin(int64_t outputs, Strip& strip) const {
    for (int64_t rows = tiling_.rows_joined / 2; rows > 0; rows /= 2) {
      const int64_t count = rows * outputs;
      const Accumulators later = {strip.totals + count * SizeOf(loops_.total),
                                  strip.indices + count};
      for (int64_t i = 0; finds_indices_ && i < count; ++i) {
        later.indices[i] += rows * index_step_;
      }
      loops_.merge(later, strip.partials(), count);
    }
  }

  // Replaces each total with the merge of `copies_` copies of it, by repeated
  // doubling.
  [[gnu::noinline]] void MergeCopies(Accumulators partials,
                                     int64_t outputs) const {
    const Borrowed<Strip> once;
    std::memcpy(once->totals, partials.totals, outputs * SizeOf(loops_.total));
    for (uint64_t bit = std::bit_floor<uint64_t>(copies_) / 2; bit != 0;
         bit /= 2) {
      loops_.merge(partials, partials, outputs);
      if (copies_ & bit) loops_.merge(once->partials(), partials, outputs);
    }
  }

  void Write(const Offsets& at, Extent outputs, Accumulators partials) const {
    FinishTotals(iteration_, partials, outputs.Count());
    // Repeating the elements does not change a mean, an any or an all.
    if (iteration_.finish == Finish::kTotal && copies_ > 1) {
      MergeCopies(partials, outputs.Count());
    }
    const auto write = [&](int s, void* from, DType dtype) {
      const Slot& out = iteration_.slots[s];
      if (out.data == nullptr) return;
      const int64_t stride =
          outputs.columns == 1 ? SizeOf(out.dtype) : tiling_.kept.stride[s];
      CopyTile(Tile::Dense(from, dtype, outputs.columns),
               {out.data + at[s], out.dtype,
                iteration_.loop.AxisOrUnit(1).stride[s], stride},
               outputs);
    };
    write(kValuesSlot, partials.totals, loops_.total);
    write(kIndicesSlot, partials.indices, DType::kInt64);
  }

  const ReduceLoops& loops_;
  const Iteration& iteration_;
  const int64_t copies_;
  const ReduceTiling tiling_;
  const Nest counted_;
  const int64_t index_step_;
  const TiledNest kept_;
  const TiledNest reduced_;
  const bool finds_indices_;
};

// Fills the output with the result of reducing zero elements.
[[gnu::noinline]] void ReduceNothing(const ReduceLoops& loops,
                                     const Stream& stream,
                                     const Iteration& iteration) {
  const double result = iteration.finish == Finish::kMean
                            ? std::numeric_limits<double>::quiet_NaN()
                        : iteration.finish == Finish::kAll ? 1
                                                           : loops.identity;
  Iteration fill;
  fill.loop = iteration.loop;
  fill.slots[kResultSlot] = iteration.slots[kValuesSlot];
  fill.slots[kSourceSlot] = {Slot::Role::kImmediate, DType::kFloat64,
                             DType::kFloat64, nullptr,
                             std::bit_cast<Immediate>(result)};
  Copy(stream.executor(), fill);
}

bool FlushesDenormals() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return least == 0;
}

// Handles a reduction of one element per output: the index is 0, and any or all
// is a cast to bool.
[[gnu::noinline]] void ReduceSingles(const Stream& stream,
                                     const Iteration& iteration) {
  for (const int s : {kValuesSlot, kIndicesSlot}) {
    if (iteration.slots[s].data == nullptr) continue;
    Iteration copy;
    copy.slots[kResultSlot] = iteration.slots[s];
    copy.slots[kSourceSlot] = iteration.slots[kReduceInputSlot];
    if (s == kIndicesSlot) {
      copy.slots[kSourceSlot] = {
          Slot::Role::kImmediate, DType::kInt64, DType::kInt64, nullptr, {}};
    } else if (!FindsIndices(iteration)) {
      // Reads bools as bytes, so that the cast turns any nonzero byte into 1.
      if (iteration.dtype == DType::kBool) {
        copy.slots[kSourceSlot].dtype = DType::kUInt8;
      }
      copy.slots[kResultSlot].dtype = DType::kBool;
    }
    for (const NestAxis& axis : iteration.loop) {
      NestAxis moved = {axis.size, {}};
      moved.stride[kResultSlot] = axis.stride[s];
      if (s == kValuesSlot) {
        moved.stride[kSourceSlot] = axis.stride[kReduceInputSlot];
      }
      copy.loop.Append(moved);
    }
    Copy(stream.executor(), copy);
  }
}

bool IsExpanded(const NestAxis& axis) {
  return axis.stride[kReduceInputSlot] == 0;
}

// Reduces an input that is broadcast (stride 0) along some reduced axes. It
// reads only the first element along each of those.
[[gnu::noinline]] absl::Status ReduceExpanded(const ReduceLoops& loops,
                                              const Stream& stream,
                                              const Iteration& iteration) {
  Iteration distinct = iteration;
  distinct.reduced.rank = 0;
  for (const NestAxis& axis : iteration.reduced) {
    if (!IsExpanded(axis)) distinct.reduced.Append(axis);
  }
  const int64_t copies = iteration.reduced.Count() / distinct.reduced.Count();
  return TileReducer(loops, distinct, copies).Run(stream);
}

// Finds indices with reduced axis number `dense`, which is contiguous, moved
// innermost. Indices still count in row-major order, and since ties go to the
// lower index, the order of the visit does not change the result.
[[gnu::noinline]] absl::Status ReduceAlong(int64_t dense,
                                           const ReduceLoops& loops,
                                           const Stream& stream,
                                           const Iteration& iteration) {
  Iteration turned = iteration;
  turned.reduced = WithIndices(iteration.reduced);
  std::swap(turned.reduced.axes[0], turned.reduced.axes[dense]);
  return TileReducer(loops, turned, /*copies=*/1, /*is_counted=*/true)
      .Run(stream);
}

// The fast path for a few dense rows with dense outputs, where building a
// tiling would take a tenth of the call's time. Returns false, having done
// nothing, for any other iteration.
bool ReduceOneTile(const ReduceLoops& loops, const Iteration& iteration) {
  constexpr int64_t kMostRows = 128;
  const NestAxis& kept = iteration.loop.AxisOrUnit(0);
  const NestAxis& row = iteration.reduced.axes[0];
  const Slot& input = iteration.slots[kReduceInputSlot];
  const int64_t element = SizeOf(iteration.dtype);
  if (iteration.loop.rank > 1 || iteration.reduced.rank != 1 ||
      input.dtype != iteration.dtype ||
      row.stride[kReduceInputSlot] != element || kept.size > kMostRows ||
      row.size < kShortRow || kept.size * row.size > kTaskBytes / kWordBytes) {
    return false;
  }
  for (const int s : {kValuesSlot, kIndicesSlot}) {
    const Slot& out = iteration.slots[s];
    if (out.data && kept.size > 1 && kept.stride[s] != SizeOf(out.dtype)) {
      return false;
    }
  }
  alignas(kCacheLine) std::byte totals[kMostRows * kWordBytes];
  const Accumulators partials = {
      totals, reinterpret_cast<int64_t*>(iteration.slots[kIndicesSlot].data)};
  loops.rows({input.data,
              kept.stride[kReduceInputSlot],
              {kept.size, row.size},
              0,
              1,
              true},
             partials);
  FinishTotals(iteration, partials, kept.size);
  if (const Slot& out = iteration.slots[kValuesSlot]; out.data != nullptr) {
    Cast(totals, loops.total, out.data, out.dtype, kept.size);
  }
  return true;
}

[[gnu::noinline]] absl::Status ReduceInTiles(const ReduceLoops& loops,
                                             const Stream& stream,
                                             const Iteration& iteration) {
  const bool is_truth =
      iteration.finish == Finish::kAny || iteration.finish == Finish::kAll;
  if (iteration.reduced.Count() == 1 &&
      (FindsIndices(iteration) || (is_truth && !FlushesDenormals()))) {
    ReduceSingles(stream, iteration);
    return absl::OkStatus();
  }
  if (!FindsIndices(iteration) &&
      std::ranges::any_of(iteration.reduced, IsExpanded)) {
    return ReduceExpanded(loops, stream, iteration);
  }
  for (int i = 1; FindsIndices(iteration) && i < iteration.reduced.rank; ++i) {
    const NestAxis& axis = iteration.reduced.axes[i];
    if (axis.stride[kReduceInputSlot] == SizeOf(iteration.dtype) &&
        axis.size >= kShortRow) {
      return ReduceAlong(i, loops, stream, iteration);
    }
  }
  return TileReducer(loops, iteration, /*copies=*/1).Run(stream);
}

absl::Status Reduce(const Compiled& kernel, const Stream& stream,
                    const Iteration& iteration) {
  const ReduceLoops& loops = static_cast<const ReduceKernel&>(kernel)
                                 .by_dtype[static_cast<int>(iteration.dtype)];
  if (iteration.reduced.Count() == 0) {
    ReduceNothing(loops, stream, iteration);
    return absl::OkStatus();
  }
  return ReduceOneTile(loops, iteration)
             ? absl::OkStatus()
             : ReduceInTiles(loops, stream, iteration);
}

}  // namespace

const Engine kReduceEngine = {Reduce};

}  // namespace gemops::cpu
