// What the CPU's vector loops work on: a block of pixels whose channels are
// adjacent. F is the type that they are computed in.

#ifndef GEMOPS_ENGINES_WINDOW_CPU_BLOCK_H_
#define GEMOPS_ENGINES_WINDOW_CPU_BLOCK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "gemops/engines/window/work.h"

namespace gemops::window {

// The taps of a range of results along one axis.
template <class F>
struct TapTable {
  struct Tap {
    int position;
    // This axis's factor of the tap's weight, or of its divisor.
    F factor;
  };
  struct Result {
    int first_tap;  // In `taps`.
    int end_tap;
    int origin;  // Where its window starts, even if that has no taps.
    F divisor;   // This axis's factor, for an average.
  };

  // Does nothing if it already has that range.
  void Fill(const Filter& filter, const Axis& axis, int begin, int count) {
    if (begin == first && count == std::ssize(results)) return;
    first = begin;
    results.clear();
    taps.clear();
    low = std::numeric_limits<int>::max();
    high = 0;
    for (int at = begin; at < begin + count; ++at) {
      const Taps own = filter.TapsOf<F>(axis, at);
      const auto start = static_cast<int>(taps.size());
      const bool divides = filter.averages() && !filter.is_backward;
      results.push_back(
          {start, start + own.count, own.first,
           static_cast<F>(divides ? Divisor(filter.method, axis, at) : 1)});
      for (int j = 0; j < own.count; ++j) {
        taps.push_back({own[j], FactorOf(filter, axis, at, own[j])});
        low = std::min(low, own[j]);
        high = std::max(high, own[j] + 1);
      }
    }
    low = std::min(low, high);
  }

  static F FactorOf(const Filter& filter, const Axis& axis, int result,
                    int tap) {
    const int output = filter.is_backward ? tap : result;
    const int input = filter.is_backward ? result : tap;
    if (filter.method == Method::kLinear) {
      return Neighbours<F>(axis, output).WeightOf(input);
    }
    return filter.averages() ? Divisor(filter.method, axis, output) : 1;
  }

  int first = 0;
  std::vector<Result> results;
  std::vector<Tap> taps;
  // All the taps lie in [low, high).
  int low = 0;
  int high = 0;
};

// Loops read and write whole vectors. So a block's channels are a multiple of
// kMostLanes, or else its pixels are adjacent, and each of its arrays has
// kBlockSlack elements after its last.
inline constexpr int64_t kMostLanes = 16;
inline constexpr int64_t kBlockSlack = 4 * kMostLanes;

template <class F>
struct Block {
  const Filter& filter;
  const TapTable<F>& rows;
  const TapTable<F>& columns;
  int64_t channels;
  DType dtype;  // F's, or a half.
  // The pixels from `low` to `high` of both tables, and the tables' results.
  const std::byte* source;
  std::byte* result;
  // As Work::indices, and laid out as `source` or `result`.
  int64_t* indices;
  // In elements: from a pixel to the next, and from a row to the next.
  int64_t pixel_stride;
  int64_t source_pitch;
  int64_t result_pitch;
  // Whether the arrays are the tensors themselves, and not copies in the cache.
  bool is_in_place;
  // Whether to store past the caches. `result` is then aligned to a line.
  bool streams;
};

void CombineBlock(const Block<float>& block);
void CombineBlock(const Block<double>& block);

}  // namespace gemops::window

#endif  // GEMOPS_ENGINES_WINDOW_CPU_BLOCK_H_
