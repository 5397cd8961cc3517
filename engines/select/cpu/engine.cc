// Sorts each row as words that hold a key and a position. If k is small, it
// first filters out the elements that cannot be among the first k.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <mutex>

#include "gemops/device/status_macros.h"
#include "gemops/engines/select/cpu/keys.h"
#include "gemops/engines/select/cpu/values.h"
#include "gemops/engines/select/engine.h"
#include "gemops/engines/sort/words.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/launch.h"

namespace gemops::select {
namespace {

using cpu::CeilDiv;

// With fewer rows than this, threads share the sort of each long one.
constexpr int64_t kEnoughRows = 8;
constexpr int64_t kLongRow = 1 << 16;
constexpr int64_t kShortRow = 8;
// Each working thread needs a "room": scratch memory for one row. A call has at
// most kLeastRooms of them, or as many as fit in kRoomsBytes if that is more.
constexpr int64_t kLeastRooms = 32;
constexpr int64_t kRoomsBytes = 1 << 20;
// Sorting an element takes as long as moving this many bytes.
constexpr double kSortingBytes = 64;

int64_t InLines(int64_t bytes) {
  return CeilDiv(bytes, cpu::kCacheLine) * cpu::kCacheLine;
}

template <class Bits>
class Selector {
 public:
  explicit Selector(const TopKWork& work)
      : work_(work),
        length_(work.length),
        position_bits_(std::bit_width<uint64_t>(length_ - 1)),
        groups_(CeilDiv(2 * work.k, kGroupMultiple) * kGroupMultiple),
        loops_(std::get<KeyLoops<Bits>>(FindKeyLoops())) {}

  bool sifts() const { return 4 * groups_ <= length_; }

  // The scratch for one row: its keys, the positions that pass the filter if
  // there is one, and the words to sort.
  int64_t room_bytes() const {
    const bool is_wide = 8 * sizeof(Bits) + position_bits_ > 64;
    return words_offset() + InLines(length_ * (is_wide ? 16 : 8));
  }

  // Selects from one row. If `shared` is given, its threads share the work.
  absl::Status Run(int64_t row, std::byte* room,
                   const Stream* shared = nullptr) const {
    auto* const keys = reinterpret_cast<Bits*>(room);
    std::byte* const words = room + words_offset();
    Row own = {row, keys, static_cast<Bits>(-1), 0, nullptr, length_, shared};
    std::mutex mutex;
    own.ForRanges([&](int64_t begin, int64_t end) {
      const auto [least, greatest] = loops_.make(
          work_.ranking, ElementsOf(row) + begin, end - begin, keys + begin);
      const std::lock_guard lock(mutex);
      own.least = std::min(own.least, least);
      own.greatest = std::max(own.greatest, greatest);
    });
    if (sifts()) {
      // The threshold is the k-th smallest of the groups' minima, so at least k
      // keys are no greater than it.
      const absl::Span<uint64_t> minima(reinterpret_cast<uint64_t*>(words),
                                        groups_);
      loops_.find_minima(keys, length_, groups_, minima.data());
      sort::SortFirst(minima, work_.k);
      own.greatest = static_cast<Bits>(minima[work_.k - 1]);
      own.positions = reinterpret_cast<int64_t*>(room + keys_bytes());
      own.count =
          loops_.sift(keys, length_, own.greatest, work_.k, own.positions);
    }
    const int bits =
        std::bit_width<uint64_t>(own.greatest - own.least) + position_bits_;
    if (bits <= 32) return Sort(own, reinterpret_cast<uint32_t*>(words));
    if (bits <= 64) return Sort(own, reinterpret_cast<uint64_t*>(words));
    return Sort(own, reinterpret_cast<sort::Word128*>(words));
  }

 private:
  // One row's candidates for the first k.
  struct Row {
    template <class Function>
    void ForRanges(Function run) const {
      if (shared == nullptr) return run(0, count);
      cpu::ParallelForBytes(shared->executor(), count,
                            16.0 * static_cast<double>(count), run);
    }

    int64_t number;
    const Bits* keys;
    Bits least;
    Bits greatest;
    int64_t* positions;  // Null if every element is a candidate.
    int64_t count;
    const Stream* shared;
  };

  int64_t keys_bytes() const { return InLines(length_ * sizeof(Bits)); }
  int64_t words_offset() const {
    return keys_bytes() + (sifts() ? InLines(length_ * sizeof(int64_t)) : 0);
  }
  const Bits* ElementsOf(int64_t row) const {
    return reinterpret_cast<const Bits*>(work_.in) + row * length_;
  }

  template <class Word>
  absl::Status Sort(Row row, Word* words) const {
    const int shift = position_bits_;
    row.ForRanges([&, shift](int64_t begin, int64_t end) {
      const Row own = row;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t position = own.positions ? own.positions[i] : i;
        words[i] = static_cast<Word>(own.keys[position] - own.least) << shift |
                   static_cast<Word>(position);
      }
    });
    const absl::Span<Word> all(words, row.count);
    if (row.shared != nullptr) {
      GEMOPS_RETURN_IF_ERROR(sort::SortInParallel(*row.shared, all));
    } else {
      sort::SortFirst(all, work_.k);
    }

    row.count = work_.k;
    const int64_t first = row.number * row.count;
    row.ForRanges([&, shift](int64_t begin, int64_t end) {
      int64_t* const indices = work_.indices + first;
      for (int64_t i = begin; i < end; ++i) {
        indices[i] =
            static_cast<int64_t>(words[i]) & ((int64_t{1} << shift) - 1);
      }
      if (work_.values == nullptr) return;
      Bits* const values = reinterpret_cast<Bits*>(work_.values) + first;
      const Bits* const elements = ElementsOf(row.number);
      for (int64_t i = begin; i < end; ++i) values[i] = elements[indices[i]];
    });
    return absl::OkStatus();
  }

  const TopKWork& work_;
  const int64_t length_;
  const int position_bits_;
  const int64_t groups_;
  const KeyLoops<Bits>& loops_;
};

// Sorts rows of up to kShortRow elements, each of which goes after as many as
// precede it. That takes no branch and no set-up.
template <class Bits>
void RankShortRows(const TopKWork work, int64_t row, int64_t end) {
  const int64_t length = work.length;
  auto* const values = reinterpret_cast<Bits*>(work.values);
  for (; row < end; ++row) {
    const Bits* const elements =
        reinterpret_cast<const Bits*>(work.in) + row * length;
    Bits keys[kShortRow];
    int64_t order[kShortRow];
    for (int64_t i = 0; i < length; ++i) {
      keys[i] = work.ranking.KeyOf(elements[i]);
    }
    for (int64_t i = 0; i < length; ++i) {
      int64_t rank = 0;
      for (int64_t j = 0; j < length; ++j) {
        rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
      }
      order[rank] = i;
    }
    for (int64_t i = 0; i < work.k; ++i) {
      work.indices[row * work.k + i] = order[i];
      if (values != nullptr) values[row * work.k + i] = elements[order[i]];
    }
  }
}

template <class Bits>
absl::Status RunAs(const Stream& stream, const TopKWork& work) {
  if (work.length <= kShortRow) {
    cpu::ParallelForBytes(
        stream.executor(), work.rows,
        static_cast<double>(work.rows * work.length) * kSortingBytes,
        [&](int64_t begin, int64_t end) {
          RankShortRows<Bits>(work, begin, end);
        });
    return absl::OkStatus();
  }
  const Selector<Bits> selector(work);
  const int64_t rows = work.rows;
  const int64_t room = selector.room_bytes();
  Scratch scratch(stream);
  if (rows < kEnoughRows && work.length >= kLongRow && !selector.sifts()) {
    GEMOPS_RETURN_IF_ERROR(scratch.Allocate(room));
    for (int64_t row = 0; row < rows; ++row) {
      GEMOPS_RETURN_IF_ERROR(selector.Run(row, scratch.data(), &stream));
    }
    return absl::OkStatus();
  }

  const double bytes = static_cast<double>(rows * work.length) *
                       (selector.sifts() ? 4.0 * sizeof(Bits) : kSortingBytes);
  const int64_t rooms =
      bytes < 2 * cpu::kTaskBytes
          ? 1
          : std::min(rows, std::max(kLeastRooms, kRoomsBytes / room));
  GEMOPS_RETURN_IF_ERROR(scratch.Allocate(rooms * room));
  cpu::ParallelForBytes(
      stream.executor(), rooms, bytes, [&](int64_t begin, int64_t end) {
        for (int64_t row = rows * begin / rooms; row < rows * end / rooms;
             ++row) {
          // Only a sort that threads share can fail.
          selector.Run(row, scratch.data() + begin * room).IgnoreError();
        }
      });
  return absl::OkStatus();
}

}  // namespace

absl::Status RunOnCpu(const Stream& stream, const TopKWork& work) {
  if (work.indices == nullptr) return SortValuesOnCpu(stream, work);
  return VisitBits(work.dtype,
                   [&]<class Bits>(Bits) { return RunAs<Bits>(stream, work); });
}

}  // namespace gemops::select
