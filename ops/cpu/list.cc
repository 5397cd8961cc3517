#include "gemops/ops/cpu/list.h"

#include <algorithm>
#include <vector>

#include "gemops/ops/cpu/tiler.h"

namespace gemops::cpu {
namespace {

// Arrays are cut only at whole cache lines, and a tiny one counts for as long
// as it takes to set up.
constexpr int64_t kChunkElements = 256;

}  // namespace

ListShare::ListShare(CountAt count_at, absl::Span<const int64_t> starts,
                     int64_t begin, int64_t end)
    : count_at_(count_at),
      starts_(starts),
      begin_(begin),
      end_(end),
      index_(std::ranges::upper_bound(starts, begin) - starts.begin() - 1) {}

std::optional<ListShare::Piece> ListShare::Next() {
  const int64_t start = starts_[index_];
  if (start >= end_) return std::nullopt;
  const size_t index = index_++;
  return Piece{index, std::max<int64_t>(begin_ - start, 0) * kChunkElements,
               std::min((end_ - start) * kChunkElements, count_at_(index))};
}

void ShareList(Executor& executor, size_t size, CountAt count_at,
               int64_t bytes_per_element,
               absl::FunctionRef<void(ListShare)> run) {
  if (size == 0) return;
  std::vector<int64_t> starts(size + 1);
  for (size_t i = 0; i < size; ++i) {
    starts[i + 1] = starts[i] + CeilDiv(count_at(i), kChunkElements);
  }
  const int64_t chunks = starts.back();
  ParallelForBytes(
      executor, chunks,
      static_cast<double>(chunks * kChunkElements * bytes_per_element),
      [&](int64_t begin, int64_t end) { run({count_at, starts, begin, end}); });
}

}  // namespace gemops::cpu
