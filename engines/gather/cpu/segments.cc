// A scatter that sorts its writes by destination first, so that each element is
// stored once.

#include <algorithm>
#include <cstdint>
#include <memory>

#include "gemops/device/dtype_set.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/gather/cpu/kernels.h"
#include "gemops/engines/gather/cpu/tiles.h"
#include "gemops/engines/sort/words.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/launch.h"

namespace gemops::index {
namespace {

// The most columns of a row that are reduced at a time.
constexpr int64_t kColumns = 1024;
// Narrower runs are converted one element at a time.
constexpr int64_t kVectorColumns = 8;
constexpr int64_t kEntriesInItem = 16;

// An entry's key in the upper bits, and its number in the lower bits.
using Word = uint64_t;

Offsets OffsetsOf(const Nest& entries, int64_t entry) {
  if (entries.rank > 1) return entries.OffsetsAt(entry);
  Offsets offsets = {};
  for (int s = 0; s <= kSliceSlot; ++s) {
    offsets[s] = entry * entries.AxisOrUnit(0).stride[s];
  }
  return offsets;
}

void WriteWords(const Update& update, const Segments& segments, int64_t begin,
                int64_t end, Word* words) {
  const Slot& index = update.iteration.slots[kIndexSlot];
  for (int64_t entry = begin; entry < end; ++entry) {
    const Offsets at = OffsetsOf(segments.entries, entry);
    int64_t position = update.bounds.PositionOf(
        LoadIndex(index.data + at[kIndexSlot], index.dtype));
    if (position < 0 || position == update.rules.skipped) {
      position = update.bounds.size;
    }
    words[entry] = (at[kSliceSlot] << segments.position_bits | position)
                       << segments.entry_bits |
                   entry;
  }
}

template <class T>
class SegmentReducer {
 public:
  SegmentReducer(const Update& update, const Segments& segments,
                 absl::Span<const Word> words)
      : update_(update),
        rules_(update.rules),
        segments_(segments),
        words_(words),
        along_(segments.columns.AxisOrUnit(0).stride),
        runs_(segments.columns, kGatherSlots, 1, 0, {1, kColumns}) {}

  // Reduces and stores the segments whose first word is in [begin, end).
  void Run(int64_t begin, int64_t end) {
    while (begin > 0 && begin < end && KeyAt(begin - 1) == KeyAt(begin)) {
      ++begin;
    }
    for (int64_t next = begin; begin < end; begin = next) {
      while (next < std::ssize(words_) && KeyAt(next) == KeyAt(begin)) ++next;
      const int64_t position =
          KeyAt(begin) & ((Word{1} << segments_.position_bits) - 1);
      if (position == update_.bounds.size) continue;
      std::byte* place = update_.iteration.slots[kTableSlot].data +
                         OffsetsAt(begin)[kTableSlot] +
                         position * update_.bounds.stride;
      if (segments_.columns.rank == 0) {
        ReduceSegment(begin, next, place, 0, 1);
        continue;
      }
      runs_.Visit(0, runs_.count(), [&](const Offsets& at, cpu::Extent extent) {
        ReduceSegment(begin, next, place + at[kTableSlot], at[kDenseSlot],
                      extent.columns);
      });
    }
  }

 private:
  using L = lanes::LaneFor<T>;

  Word KeyAt(int64_t i) const { return words_[i] >> segments_.entry_bits; }
  Offsets OffsetsAt(int64_t i) const {
    return OffsetsOf(segments_.entries,
                     words_[i] & ((Word{1} << segments_.entry_bits) - 1));
  }

  template <class To, class From>
  static void Convert(const void* from, int64_t from_stride, void* to,
                      int64_t to_stride, int64_t count) {
    auto* in = static_cast<std::byte*>(const_cast<void*>(from));
    auto* out = static_cast<std::byte*>(to);
    if (count >= kVectorColumns) {
      return cpu::CopyTile({in, DTypeOf<From>(), 0, from_stride},
                           {out, DTypeOf<To>(), 0, to_stride}, {1, count});
    }
    for (int64_t i = 0; i < count; ++i) {
      *reinterpret_cast<To*>(out + i * to_stride) =
          static_cast<To>(LoadAt<From>(in + i * from_stride));
    }
  }

  [[gnu::always_inline]] void ReduceSegment(int64_t begin, int64_t end,
                                            std::byte* place, int64_t offset,
                                            int64_t count) {
    const Combine combine = rules_.combine;
    const L scale = LoadAt<L>(rules_.scale.bytes);
    const std::byte* source =
        DataOf(update_.iteration.slots[kDenseSlot]) + offset;
    const int64_t bytes = count * sizeof(T);
    const int64_t ahead = RowsAhead(bytes);
    if (rules_.includes_self) {
      Convert<L, T>(place, along_[kTableSlot], totals_, sizeof(L), count);
    } else {
      std::fill_n(totals_, count, IdentityOf<L>(combine));
    }
    for (int64_t n = begin; n < end; ++n) {
      if (n + ahead < std::ssize(words_)) {
        PrefetchRow(source + OffsetsAt(n + ahead)[kDenseSlot], bytes);
      }
      Convert<L, T>(source + OffsetsAt(n)[kDenseSlot], along_[kDenseSlot],
                    next_, sizeof(L), count);
      if (combine == Combine::kSum || combine == Combine::kMean) {
        for (int64_t i = 0; i < count; ++i) {
          totals_[i] = lanes::Add(totals_[i], lanes::Mul(next_[i], scale));
        }
      } else {
        for (int64_t i = 0; i < count; ++i) {
          totals_[i] = Combined(combine, totals_[i], next_[i]);
        }
      }
    }
    if (combine == Combine::kMean) {
      const int64_t terms = end - begin + rules_.includes_self;
      for (int64_t i = 0; i < count; ++i) {
        totals_[i] = MeanOf(totals_[i], terms);
      }
    }
    Convert<T, L>(totals_, sizeof(L), place, along_[kTableSlot], count);
  }

  const Update& update_;
  const ScatterRules rules_;
  const Segments& segments_;
  const absl::Span<const Word> words_;
  const Offsets along_;
  const cpu::TiledNest runs_;
  L totals_[kColumns];
  L next_[kColumns];
};

}  // namespace

absl::Status ReduceSegmentsOnCpu(const Stream& stream, const Update& update,
                                 const Segments& segments) {
  const int64_t count = segments.entries.Count();
  Scratch scratch(stream);
  GEMOPS_RETURN_IF_ERROR(scratch.Allocate(count * sizeof(Word)));
  const absl::Span<Word> words(reinterpret_cast<Word*>(scratch.data()), count);
  const double word_bytes = 4.0 * sizeof(Word) * static_cast<double>(count);
  cpu::ParallelForBytes(
      stream.executor(), count, word_bytes, [&](int64_t begin, int64_t end) {
        WriteWords(update, segments, begin, end, words.data());
      });
  GEMOPS_RETURN_IF_ERROR(sort::SortInParallel(stream, words));

  const DType dtype = update.iteration.dtype;
  const auto reduce_segments = [&](int64_t begin, int64_t end) {
    ForEachDTypeIn<kNumberDTypes>([&]<class T>(T, int) {
      if (DTypeOf<T>() != dtype) return;
      std::make_unique<SegmentReducer<T>>(update, segments, words)
          ->Run(begin * kEntriesInItem, std::min(end * kEntriesInItem, count));
    });
  };
  cpu::ParallelForBytes(
      stream.executor(), cpu::CeilDiv(count, kEntriesInItem),
      word_bytes + 2.0 * SizeOf(dtype) *
                       static_cast<double>(update.iteration.loop.Count()),
      reduce_segments);
  return absl::OkStatus();
}

}  // namespace gemops::index
