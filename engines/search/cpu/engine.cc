#include "gemops/engines/search/engine.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/ops/cpu/tiler.h"

namespace gemops::search {
namespace {

// Enough searches at once to cover the latency of a load, and few enough to
// stay in registers.
constexpr int kAtOnce = 8;
// Values and answers are converted this many at a time.
constexpr int64_t kChunk = 256;

template <class L>
void SearchRange(const Work& work, int64_t begin, int64_t end) {
  L values[kChunk / kAtOnce][kAtOnce] = {};
  uint64_t answers[kChunk / kAtOnce][kAtOnce];
  const L* row =
      reinterpret_cast<const L*>(work.table) + begin / work.count * work.length;
  int64_t column = begin % work.count;
  for (int64_t count = 0; begin < end; begin += count) {
    count = std::min(kChunk, end - begin);
    cpu::Cast(work.values + begin * SizeOf(work.dtype), work.dtype, values,
              DTypeOf<L>(), count);
    for (int64_t batch = 0; batch * kAtOnce < count; ++batch) {
      const L* rows[kAtOnce];
      for (int n = 0; n < kAtOnce; ++n) {
        if (batch * kAtOnce + n < count && column++ == work.count) {
          row += work.length;
          column = 1;
        }
        rows[n] = row;
      }
      Answer(work, rows, values[batch], answers[batch]);
    }
    cpu::Cast(answers, DType::kInt64,
              work.result + begin * SizeOf(work.result_dtype),
              work.result_dtype, count);
  }
}

}  // namespace

absl::Status RunOnCpu(const Stream& stream, const Work& work) {
  const auto search = VisitDType(
      work.dtype, []<class T>(T) { return SearchRange<TableOf<T>>; });
  const int64_t size = work.rows * work.count;
  // A probe takes as long as streaming some 8 bytes.
  const double bytes = 8.0 * size * (1 + std::bit_width<uint64_t>(work.length));
  cpu::ParallelForBytes(
      stream.executor(), size, bytes,
      [&](int64_t begin, int64_t end) { search(work, begin, end); });
  return absl::OkStatus();
}

}  // namespace gemops::search
