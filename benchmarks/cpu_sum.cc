#include "benchmarks/cpu_sum.h"

#include <algorithm>
#include <cstddef>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/cpu_sum.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::benchmarks::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

uint32_t Sum(const uint32_t* words, size_t count) {
  const hn::ScalableTag<uint32_t> tag;
  // One sequential stream leaves a core's prefetchers partly idle, and they
  // stop at every page.
  constexpr size_t kAhead = 128;
  const size_t quarter = count / 4;
  auto sum = hn::Zero(tag);
  for (size_t i = 0; i < quarter; i += hn::Lanes(tag)) {
    for (size_t part = 0; part < 4; ++part) {
      __builtin_prefetch(words + std::min(part * quarter + i + kAhead, count));
    }
    const auto first_half =
        hn::Add(hn::LoadU(tag, words + i), hn::LoadU(tag, words + quarter + i));
    const auto second_half = hn::Add(hn::LoadU(tag, words + 2 * quarter + i),
                                     hn::LoadU(tag, words + 3 * quarter + i));
    sum = hn::Add(sum, hn::Add(first_half, second_half));
  }
  return hn::ReduceSum(tag, sum);
}

}  // namespace gemops::benchmarks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops::benchmarks {

HWY_EXPORT(Sum);

uint32_t SumWords(absl::Span<const uint32_t> words) {
  return HWY_DYNAMIC_DISPATCH(Sum)(words.data(), words.size());
}

}  // namespace gemops::benchmarks
#endif  // HWY_ONCE
