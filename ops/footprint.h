#ifndef GEMOPS_OPS_FOOTPRINT_H_
#define GEMOPS_OPS_FOOTPRINT_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "gemops/ops/view.h"

namespace gemops {

// The addresses that the views of many calls span. It is cruder than Overlaps,
// but takes time n log n, not n².
class Footprint {
 public:
  void Add(const View& view, bool is_written) {
    const auto begin = reinterpret_cast<uintptr_t>(view.lowest());
    spans_.push_back({begin, begin + view.byte_span(), is_written});
  }

  // Whether a span that is written meets any other.
  bool HasConflict() {
    std::ranges::sort(spans_, {}, &Span::begin);
    uintptr_t used_until = 0;
    uintptr_t written_until = 0;
    for (const auto& [begin, end, is_written] : spans_) {
      if (begin < (is_written ? used_until : written_until)) return true;
      used_until = std::max(used_until, end);
      if (is_written) written_until = end;
    }
    return false;
  }

 private:
  struct Span {
    uintptr_t begin;
    uintptr_t end;
    bool is_written;
  };

  std::vector<Span> spans_;
};

}  // namespace gemops

#endif  // GEMOPS_OPS_FOOTPRINT_H_
