// Attention on the CPU. The cache is cut into pieces at fixed positions. A call
// prepares its queries and appends its new rows, attends over each piece that
// has a live position, and merges each query's pieces in order. Threads share
// out the work of each step, which changes no sum's order.

#include "gemops/engines/attention/engine.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/attention/cpu/kernels.h"
#include "gemops/ops/cpu/dot.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/workspace.h"
#include "gemops/ops/launch.h"

namespace gemops::attention {
namespace {

using cpu::FloatRows;
using cpu::kWholeFloats;
using cpu::PadTo;
using cpu::Tile;

constexpr int kPiecePositions = 256;

// The keys or values that the loops take at once, which stay in the L1 cache.
constexpr int kBlockPositions = 32;

// The most query rows that go through a piece together.
constexpr int kBandRows = 16;

// To prepare or merge a row takes as long as to read this many bytes.
constexpr double kRowCostBytes = 2048;

// A row of a tensor of Heads.
struct Place {
  int64_t batch;
  int64_t head;
  int64_t row;
};

Tile TileAt(const Heads& heads, DType dtype, Place at) {
  return {heads.Row(at.batch, at.head, at.row), dtype, heads.row_stride,
          heads.column_stride};
}

Tile TileOf(float* row, int64_t width) {
  return Tile::Dense(row, DType::kFloat32, width);
}

int64_t PositionOf(const Work& work, int64_t batch, int64_t query) {
  int64_t position = 0;
  std::memcpy(&position, work.positions.Row(batch, 0, query), sizeof(position));
  return position;
}

absl::Status CheckPositions(const Work& work) {
  for (int64_t batch = 0; batch < work.batch; ++batch) {
    for (int64_t query = 0; query < work.queries; ++query) {
      const int64_t position = PositionOf(work, batch, query);
      if (position >= 0 && position < work.length) continue;
      return absl::OutOfRangeError(
          absl::StrCat("position ", position,
                       " is out of range for a cache of ", work.length));
    }
  }
  return absl::OkStatus();
}

// Reads a query or a new key as floats, and rotates it if the work says so.
void ReadRotated(const Work& work, const Heads& heads, Place at, float* row) {
  const int width = work.width;
  const auto read = [&](const Heads& from, float* to) {
    cpu::CopyRows(TileAt(from, work.dtype, at), TileOf(to, width), {1, width});
  };
  const auto round = [&](float* values, int count) {
    if (work.dtype == DType::kFloat32) return;
    uint16_t halves[2 * kMostWidth];
    cpu::Cast(values, DType::kFloat32, halves, work.dtype, count);
    cpu::Cast(halves, work.dtype, values, DType::kFloat32, count);
  };
  read(heads, row);
  if (work.cos.data == nullptr) return;
  float terms[2 * kMostWidth];
  float* const straight = terms;
  float* const crossed = terms + width;
  read(work.cos, straight);
  read(work.sin, crossed);
  for (int i = 0; i < width; ++i) straight[i] *= row[i];
  for (int i = 0, half = width / 2; i < half; ++i) {
    crossed[i] *= -row[half + i];
    crossed[half + i] *= row[i];
  }
  round(terms, 2 * width);
  for (int i = 0; i < width; ++i) row[i] = straight[i] + crossed[i];
  round(row, width);
}

// Writes one new key and one new value into the cache.
void Append(const Work& work, Place from) {
  const Place to = {from.batch, from.head,
                    PositionOf(work, from.batch, from.row)};
  Tile key = TileAt(work.new_keys, work.dtype, from);
  float rotated[kMostWidth];
  if (work.cos.data != nullptr) {
    ReadRotated(work, work.new_keys, from, rotated);
    key = TileOf(rotated, work.width);
  }
  cpu::CopyRows(key, TileAt(work.keys, work.dtype, to), {1, work.width});
  cpu::CopyRows(TileAt(work.new_values, work.dtype, from),
                TileAt(work.values, work.dtype, to), {1, work.value_width});
}

// What one query row sees of one piece.
struct Visibility {
  void Read(const Work& work, Place at, int first) {
    const int end = work.is_causal
                        ? std::min(work.length, static_cast<int>(at.row) + 1)
                        : work.length;
    const int count = std::clamp(end - first, 0, kPiecePositions);
    std::memset(is_live + count, 0, kPiecePositions - count);
    if (work.mask.data == nullptr || count == 0) {
      std::memset(is_live, 1, count);
      return;
    }
    const Tile mask = TileAt(work.mask, work.mask_dtype, at).At(0, first);
    if (work.mask_dtype == DType::kBool) {
      cpu::CopyRows(mask, Tile::Dense(is_live, DType::kBool, count),
                    {1, count});
      return;
    }
    cpu::CopyRows(mask, TileOf(bias, count), {1, count});
    for (int i = 0; i < count; ++i) is_live[i] = bias[i] != -INFINITY;
  }

  bool IsEmpty() const {
    uint8_t any = 0;
    for (const uint8_t each : is_live) any |= each;
    return any == 0;
  }

  bool SeesTheSameAs(const Visibility& other) const {
    return std::memcmp(is_live, other.is_live, sizeof(is_live)) == 0;
  }

  uint8_t is_live[kPiecePositions];
  float bias[kPiecePositions];  // Only if the mask has floats.
};

struct Buffers {
  alignas(cpu::kCacheLine) float scores[kBandRows][kPiecePositions];
  // A block of keys or values that the loops cannot read where it lies.
  float stage[kBlockPositions * kMostWidth];
  Visibility seen[kBandRows];
  int live[kPiecePositions];  // Offsets into the piece.
};

// One call. A "group" is a head of the cache in one batch entry, with the query
// rows that attend over it: all queries of all the heads that share it.
class Call {
 public:
  Call(const Stream& stream, const Work& work)
      : stream_(stream),
        work_(work),
        kernels_(FindKernels(work.dtype)),
        groups_(int64_t{work.batch} * work.cache_heads),
        rows_(int64_t{work.group()} * work.queries),
        scratch_(stream) {}

  absl::Status Run() {
    ListPieces();
    GEMOPS_RETURN_IF_ERROR(Allocate());
    const auto rows = static_cast<double>(rows_);
    const auto groups = static_cast<double>(groups_);
    const auto pieces = static_cast<double>(pieces_.size());
    // Twice the bytes, and as much again for each two rows' arithmetic.
    const double piece_cost = std::min(work_.length, kPiecePositions) *
                              (work_.width + work_.value_width) *
                              static_cast<double>(SizeOf(work_.dtype)) *
                              (2 + rows / 2);
    ForEach(groups_, groups * rows * kRowCostBytes, &Call::Prepare);
    ForEach(std::ssize(pieces_), pieces * piece_cost, &Call::AttendOverPiece);
    ForEach(groups_, (groups + pieces / 4) * rows * kRowCostBytes,
            &Call::Merge);
    return absl::OkStatus();
  }

 private:
  struct Piece {
    int64_t group;
    int first;  // Its first position.
  };

  void ForEach(int64_t count, double bytes, void (Call::*step)(int64_t)) {
    cpu::ParallelForBytes(stream_.executor(), count, bytes,
                          [&](int64_t begin, int64_t end) {
                            for (int64_t i = begin; i < end; ++i) {
                              (this->*step)(i);
                            }
                          });
  }

  Place CachePlace(int64_t group, int64_t row) const {
    return {group / work_.cache_heads, group % work_.cache_heads, row};
  }

  // A group's rows go head by head within each query, since heads tend to share
  // their mask.
  Place QueryPlace(int64_t group, int64_t row) const {
    const Place at = CachePlace(group, row / work_.group());
    return {at.batch, at.head * work_.group() + row % work_.group(), at.row};
  }

  // Lists only the pieces that some row sees, so that threads get equal shares
  // of a cache that is mostly empty.
  void ListPieces() {
    const bool heads_share_mask = work_.mask.head_stride == 0;
    const int64_t step = heads_share_mask ? work_.group() : 1;
    Visibility seen;
    const auto is_live = [&](int64_t group, int first) {
      for (int64_t row = 0; row < rows_; row += step) {
        seen.Read(work_, QueryPlace(group, row), first);
        if (!seen.IsEmpty()) return true;
      }
      return false;
    };
    starts_.push_back(0);
    for (int64_t group = 0; group < groups_; ++group) {
      if (heads_share_mask && group % work_.cache_heads > 0) {
        for (int64_t i = starts_[group - 1]; i < starts_[group]; ++i) {
          pieces_.push_back({group, pieces_[i].first});
        }
      } else {
        for (int first = 0; first < work_.length; first += kPiecePositions) {
          if (is_live(group, first)) pieces_.push_back({group, first});
        }
      }
      starts_.push_back(std::ssize(pieces_));
    }
  }

  absl::Status Allocate() {
    queries_.stride = PadTo(work_.width, kWholeFloats);
    sums_.stride = PadTo(work_.value_width, kWholeFloats);
    const int64_t partials = std::ssize(pieces_) * rows_;
    const int64_t floats =
        groups_ * rows_ * queries_.stride + partials * sums_.stride;
    GEMOPS_RETURN_IF_ERROR(scratch_.Allocate(floats * sizeof(float) +
                                             partials * sizeof(Normalizer)));
    queries_.data = reinterpret_cast<float*>(scratch_.data());
    sums_.data = queries_[groups_ * rows_];
    normalizers_ = reinterpret_cast<Normalizer*>(sums_[partials]);
    return absl::OkStatus();
  }

  void Prepare(int64_t group) {
    for (int64_t row = 0; row < rows_; ++row) {
      float* const query = queries_[group * rows_ + row];
      ReadRotated(work_, work_.query, QueryPlace(group, row), query);
      std::fill(query + work_.width, query + queries_.stride, 0);
    }
    if (work_.new_keys.data == nullptr) return;
    for (int i = 0; i < work_.queries; ++i) Append(work_, CachePlace(group, i));
  }

  // Rows that see the same positions go through the piece together, as a band,
  // and no other position is read for them.
  void AttendOverPiece(int64_t index) {
    const cpu::Borrowed<Buffers> buffers;
    const Piece piece = pieces_[index];
    Visibility* const seen = buffers->seen;
    for (int64_t row = 0; row < rows_;) {
      int band = 0;
      for (; band < kBandRows && row + band < rows_; ++band) {
        seen[band].Read(work_, QueryPlace(piece.group, row + band),
                        piece.first);
        if (band > 0 && !seen[band].SeesTheSameAs(seen[0])) break;
      }
      AttendWithBand(index, row, band, *buffers);
      row += band;
    }
  }

  void AttendWithBand(int64_t index, int64_t first_row, int rows,
                      Buffers& buffers) {
    int count = 0;
    for (int i = 0; i < kPiecePositions; ++i) {
      buffers.live[count] = i;
      count += buffers.seen[0].is_live[i] != 0;
    }
    const Tile keys = TileOfPiece(work_.keys, index);
    const Tile values = TileOfPiece(work_.values, index);
    const Tile next_keys =
        TileOfPiece(work_.keys, std::min(index + 1, std::ssize(pieces_) - 1));
    const FloatRows queries =
        queries_.From(pieces_[index].group * rows_ + first_row);
    const FloatRows scores = {buffers.scores[0], kPiecePositions};
    const int64_t partial = index * rows_ + first_row;

    // The values are prefetched while the keys are read, and the next piece's
    // keys while the values are, so that memory is never idle.
    std::fill_n(scores.data, rows * scores.stride, 0);
    ForEachBlock(keys, work_.width, count, values, buffers,
                 [&](const cpu::RowList& block, int first) {
                   kernels_.add_scores(queries, rows, block,
                                       scores.From(0, first));
                 });
    for (int row = 0; row < rows; ++row) {
      ScaleAndBias(scores[row], count, buffers.seen[row].bias, buffers.live);
      normalizers_[partial + row] = kernels_.exponentiate(scores[row], count);
    }
    std::fill_n(sums_[partial], rows * sums_.stride, 0);
    ForEachBlock(values, work_.value_width, count, next_keys, buffers,
                 [&](const cpu::RowList& block, int first) {
                   kernels_.add_values(scores.From(0, first), rows, block,
                                       sums_.From(partial));
                 });
  }

  Tile TileOfPiece(const Heads& cache, int64_t index) const {
    return TileAt(cache, work_.dtype,
                  CachePlace(pieces_[index].group, pieces_[index].first));
  }

  // Calls visit(block, first) on the `count` live rows of a piece, a block at a
  // time, where `first` counts the live rows before the block.
  template <class Visitor>
  static void ForEachBlock(const Tile& piece, int width, int count,
                           const Tile& next, Buffers& buffers, Visitor visit) {
    const int64_t padded = PadTo(width, kWholeFloats);
    const bool is_staged = padded != width || !piece.HasDenseRows();
    const Tile stage = Tile::Dense(buffers.stage, piece.dtype, padded);
    for (int first = 0; first < count; first += kBlockPositions) {
      const std::byte* rows[kBlockPositions];
      const int size = std::min(kBlockPositions, count - first);
      for (int i = 0; i < size; ++i) {
        const Tile row = piece.At(buffers.live[first + i], 0);
        if (is_staged) cpu::CopyAndPadRows(row, stage.At(i, 0), {1, width});
        rows[i] = is_staged ? stage.At(i, 0).data : row.data;
      }
      visit({rows, size, padded, is_staged ? 0 : next.data - piece.data},
            first);
    }
  }

  void ScaleAndBias(float* scores, int count, const float* bias,
                    const int* live) const {
    const float scale = work_.scale;
    for (int i = 0; i < count; ++i) scores[i] *= scale;
    if (work_.mask.data == nullptr || work_.mask_dtype == DType::kBool) return;
    for (int i = 0; i < count; ++i) scores[i] += bias[live[i]];
  }

  void Merge(int64_t group) {
    const int width = work_.value_width;
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t begin = starts_[group] * rows_ + row;
      const int64_t end = starts_[group + 1] * rows_;
      float greatest = std::numeric_limits<float>::lowest();
      for (int64_t i = begin; i < end; i += rows_) {
        greatest = std::max(greatest, normalizers_[i].greatest);
      }
      float result[kMostWidth];
      std::fill_n(result, width, 0);
      float total = 0;
      for (int64_t i = begin; i < end; i += rows_) {
        const float share = std::exp(normalizers_[i].greatest - greatest);
        total += share * normalizers_[i].total;
        const float* const sums = sums_[i];
        for (int j = 0; j < width; ++j) result[j] += share * sums[j];
      }
      if (total != 0) {
        for (int j = 0; j < width; ++j) result[j] /= total;
      }
      cpu::CopyRows(TileOf(result, width),
                    TileAt(work_.out, work_.dtype, QueryPlace(group, row)),
                    {1, width});
    }
  }

  const Stream& stream_;
  const Work& work_;
  const Kernels kernels_;
  const int64_t groups_;
  const int64_t rows_;  // Of each group.

  absl::InlinedVector<Piece, 64> pieces_;    // Group by group.
  absl::InlinedVector<int64_t, 64> starts_;  // Each group's, and then the end.

  Scratch scratch_;
  FloatRows queries_ = {};  // For each row of each group.
  // For each row of each piece: its weighted sum of values, and its softmax.
  FloatRows sums_ = {};
  Normalizer* normalizers_ = nullptr;
};

}  // namespace

absl::Status RunOnCpu(const Stream& stream, const Work& work) {
  if (work.new_keys.data != nullptr) {
    GEMOPS_RETURN_IF_ERROR(CheckPositions(work));
  }
  return Call(stream, work).Run();
}

}  // namespace gemops::attention
