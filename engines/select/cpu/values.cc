#include "gemops/engines/select/cpu/values.h"

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/select/cpu/keys.h"
#include "gemops/engines/sort/words.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::select {
namespace {

// With fewer rows than this, threads share the sort of each long one. Dealing
// keys to them takes longer than sorting those in the caches does.
constexpr int64_t kEnoughRows = 8;
constexpr int64_t kLongRow = 1 << 22;
// Sorting an element takes as long as moving this many bytes.
constexpr double kSortingBytes = 64;

// Turns a row's sorted keys back into the elements that they were made from.
template <class Bits>
void Restore(Ranking ranking, absl::Span<const Bits> elements,
             absl::Span<Bits> keys) {
  // Zeros share one key, and NaNs another. They keep their bits and their
  // order.
  const Bits shared[] = {ranking.KeyOf(Bits{0}),
                         ranking.KeyOf(static_cast<Bits>(-1))};
  const std::ranges::subrange<Bits*> ties[] = {
      std::ranges::equal_range(keys, shared[0]),
      std::ranges::equal_range(keys, shared[1])};
  for (Bits& each : keys) ranking.Decode(each, each);
  for (int i = 0; i < 2 && ranking.float_sign != 0; ++i) {
    if (ties[i].empty()) continue;
    std::ranges::copy_if(elements, ties[i].begin(), [&](Bits bits) {
      return ranking.KeyOf(bits) == shared[i];
    });
  }
}

// If `shared` is given, its threads share the sort.
template <class Bits>
absl::Status SortRow(const TopKWork& work, int64_t row, const Stream* shared) {
  const absl::Span<const Bits> elements(
      reinterpret_cast<const Bits*>(work.in) + row * work.length, work.length);
  const absl::Span<Bits> keys(
      reinterpret_cast<Bits*>(work.values) + row * work.length, work.length);
  std::get<KeyLoops<Bits>>(FindKeyLoops())
      .make(work.ranking, elements.data(), work.length, keys.data());
  if (shared != nullptr) {
    GEMOPS_RETURN_IF_ERROR(sort::SortInParallel(*shared, keys));
  } else {
    sort::SortFirst(keys, keys.size());
  }
  Restore(work.ranking, elements, keys);
  return absl::OkStatus();
}

template <class Bits>
absl::Status SortRows(const Stream& stream, const TopKWork& work) {
  if (work.rows < kEnoughRows && work.length >= kLongRow) {
    for (int64_t row = 0; row < work.rows; ++row) {
      GEMOPS_RETURN_IF_ERROR(SortRow<Bits>(work, row, &stream));
    }
    return absl::OkStatus();
  }
  cpu::ParallelForBytes(
      stream.executor(), work.rows,
      static_cast<double>(work.rows * work.length) * kSortingBytes,
      [&](int64_t row, int64_t end) {
        // Only a sort that threads share can fail.
        for (; row < end; ++row) {
          SortRow<Bits>(work, row, nullptr).IgnoreError();
        }
      });
  return absl::OkStatus();
}

}  // namespace

absl::Status SortValuesOnCpu(const Stream& stream, const TopKWork& work) {
  return VisitBits(work.dtype, [&]<class Bits>(Bits) {
    return SortRows<Bits>(stream, work);
  });
}

}  // namespace gemops::select
