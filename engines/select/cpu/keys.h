// The SIMD passes over a row's keys. Bits is the unsigned type from VisitBits.

#ifndef GEMOPS_ENGINES_SELECT_CPU_KEYS_H_
#define GEMOPS_ENGINES_SELECT_CPU_KEYS_H_

#include <cstddef>
#include <cstdint>
#include <tuple>

#include "gemops/engines/select/ranking.h"

namespace gemops::select {

template <class Bits>
struct KeyLoops {
  struct Range {
    Bits least;
    Bits greatest;
  };

  Range (*make)(Ranking ranking, const Bits* elements, int64_t count,
                Bits* keys);

  // Sets minima[g] to the least of the keys at g, g + groups and so on. It may
  // skip keys in a last, partial vector. `groups` is a multiple of
  // kGroupMultiple, and no more than `count`.
  void (*find_minima)(const Bits* keys, int64_t count, int64_t groups,
                      uint64_t* minima);

  // Lists the positions of the keys below `limit`, and of the first `ties` keys
  // that equal it. Returns how many it listed.
  int64_t (*sift)(const Bits* keys, int64_t count, Bits limit, int64_t ties,
                  int64_t* positions);
};

inline constexpr int64_t kGroupMultiple = 16;

using AllKeyLoops =
    std::tuple<KeyLoops<uint16_t>, KeyLoops<uint32_t>, KeyLoops<uint64_t>>;

// Returns the loops for the best SIMD target that the CPU supports.
const AllKeyLoops& FindKeyLoops();

}  // namespace gemops::select

#endif  // GEMOPS_ENGINES_SELECT_CPU_KEYS_H_
