#ifndef GEMOPS_BENCHMARKS_CPU_SUM_H_
#define GEMOPS_BENCHMARKS_CPU_SUM_H_

#include <cstdint>

#include "absl/types/span.h"

namespace gemops::benchmarks {

// Adds `words`, a multiple of 1024 of them, as fast as one thread can read.
uint32_t SumWords(absl::Span<const uint32_t> words);

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_CPU_SUM_H_
