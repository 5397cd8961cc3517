#include "gemops/ops/overlap.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "absl/container/inlined_vector.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace {

// Two addresses meet if sum(step * x) hits a target for some 0 <= x <= most.
struct Term {
  uint64_t step;
  uint64_t most;
};
using Terms = absl::InlinedVector<Term, 16>;

void AppendTerms(const View& view, Terms& terms) {
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.sizes()[dim] == 1) continue;
    terms.push_back({Magnitude(ByteStride(view, dim)),
                     static_cast<uint64_t>(view.sizes()[dim] - 1)});
  }
}

void SortByStep(Terms& terms) { std::ranges::sort(terms, {}, &Term::step); }

// The problem is NP-hard in general. Trying the largest step first leaves one
// or two choices a level for anything made by slicing and permuting.
class SumSearch {
 public:
  bool MayReach(Terms terms, uint64_t target) {
    SortByStep(terms);
    levels_.clear();
    for (const Term& term : terms) Add(term);
    return !FallsInAGap(target) && Search(levels_.size(), target);
  }

 private:
  struct Level {
    Term term;
    uint64_t reach;    // The greatest sum of this term and the smaller ones.
    uint64_t divisor;  // Divides every such sum.
  };

  void Add(const Term& term) {
    if (term.step == 0 || term.most == 0) return;
    const uint64_t reach = term.step * term.most;
    if (levels_.empty()) {
      levels_.push_back({term, reach, term.step});
      return;
    }
    Level& below = levels_.back();
    const uint64_t ratio = term.step / below.term.step;
    if (term.step % below.term.step == 0 && ratio <= below.term.most + 1) {
      // The term below fills this one's gaps, so together they are one.
      below.term.most += ratio * term.most;
      below.reach += reach;
    } else {
      const Level level = {term, below.reach + reach,
                           std::gcd(below.divisor, term.step)};
      levels_.push_back(level);
    }
  }

  // The large steps reach only multiples of their common divisor, and the small
  // ones only so far past each. This settles x[::4] against x[1::6] at once.
  bool FallsInAGap(uint64_t target) const {
    uint64_t divisor = 0;
    for (size_t depth = levels_.size(); depth > 1; --depth) {
      divisor = std::gcd(divisor, levels_[depth - 1].term.step);
      if (target % divisor > levels_[depth - 2].reach) return true;
    }
    return false;
  }

  bool Search(size_t depth, uint64_t target) {
    if (depth == 0) return target == 0;
    const auto& [term, reach, divisor] = levels_[depth - 1];
    if (target > reach || target % divisor != 0) return false;
    const uint64_t rest = reach - term.step * term.most;
    const uint64_t least =
        target > rest ? (target - rest - 1) / term.step + 1 : 0;
    for (uint64_t x = least; x <= std::min(term.most, target / term.step);
         ++x) {
      if (--budget_ < 0 || Search(depth - 1, target - x * term.step)) {
        return true;
      }
    }
    return false;
  }

  absl::InlinedVector<Level, 16> levels_;
  int budget_ = 1 << 20;  // Some ten milliseconds.
};

// For non-empty views whose ranges of addresses intersect.
[[gnu::noinline]] bool MayMeet(const View& a, const View& b) {
  // Each view's span is below 2^63, so the sums of two fit a uint64.
  const uintptr_t b_last =
      reinterpret_cast<uintptr_t>(b.lowest()) + b.byte_span() - 1;
  // Walk forward from a's first byte and backward from b's last.
  Terms terms = {{1, static_cast<uint64_t>(SizeOf(a.dtype()) - 1)},
                 {1, static_cast<uint64_t>(SizeOf(b.dtype()) - 1)}};
  AppendTerms(a, terms);
  AppendTerms(b, terms);
  return SumSearch().MayReach(terms,
                              b_last - reinterpret_cast<uintptr_t>(a.lowest()));
}

}  // namespace

bool Overlaps(const View& a, const View& b) {
  // Most often the lower view ends before the other begins.
  const auto a_first = reinterpret_cast<uintptr_t>(a.lowest());
  const auto b_first = reinterpret_cast<uintptr_t>(b.lowest());
  const uint64_t distance =
      std::max(a_first, b_first) - std::min(a_first, b_first);
  const uint64_t lower_span = (a_first < b_first ? a : b).byte_span();
  if (lower_span <= distance) return false;
  return a.device() == b.device() && a.numel() != 0 && b.numel() != 0 &&
         MayMeet(a, b);
}

bool OverlapsItself(const View& view) {
  if (view.is_row_major()) return false;
  Terms terms;
  AppendTerms(view, terms);
  SortByStep(terms);

  // Two elements that meet differ in some outermost dim, by 1 to `most` steps,
  // and the dims inside it make that up, each by -most to +most steps.
  SumSearch search;
  uint64_t inner_reach = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto [step, most] = terms[i];
    if (step <= inner_reach) {
      Terms difference(terms.begin(), terms.begin() + i);
      for (Term& term : difference) term.most *= 2;
      difference.push_back({step, most - 1});
      if (search.MayReach(difference, inner_reach - step)) return true;
    }
    inner_reach += step * most;
  }
  return false;
}

bool IsSameView(const View& a, const View& b) {
  if (a.data() != b.data() || a.dtype() != b.dtype() ||
      a.numel() != b.numel()) {
    return false;
  }
  // One may lack leading dims of size 1.
  for (int i = a.rank() - 1, j = b.rank() - 1; i >= 0 && j >= 0; --i, --j) {
    // A dim of size 0 or 1 never takes its stride, which may be anything.
    const int64_t size = a.sizes()[i];
    if (size != b.sizes()[j] ||
        (size > 1 && a.strides()[i] != b.strides()[j])) {
      return false;
    }
  }
  return true;
}

}  // namespace gemops
