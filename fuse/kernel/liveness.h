// When values are in use: the buffers of an executable, or the temporaries
// between a kernel's instructions.

#ifndef GEMOPS_FUSE_KERNEL_LIVENESS_H_
#define GEMOPS_FUSE_KERNEL_LIVENESS_H_

#include <algorithm>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

namespace gemops::fuse {

// The steps between which a value needs its memory.
struct Lifetime {
  static constexpr int kNever = std::numeric_limits<int>::max();

  int first_write = kNever;
  int last_read = -1;
};

// `reads(i)` and `writes(i)` list the values that step i reads and writes.
template <class Reads, class Writes>
std::vector<Lifetime> FindLifetimes(size_t values, size_t steps, Reads reads,
                                    Writes writes) {
  std::vector<Lifetime> lifetimes(values);
  for (int step = 0; std::cmp_less(step, steps); ++step) {
    for (const int value : reads(step)) lifetimes[value].last_read = step;
    for (const int value : writes(step)) {
      lifetimes[value].first_write =
          std::min(lifetimes[value].first_write, step);
    }
  }
  return lifetimes;
}

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_LIVENESS_H_
