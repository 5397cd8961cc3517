#ifndef GEMOPS_BENCHMARKS_MEASURE_H_
#define GEMOPS_BENCHMARKS_MEASURE_H_

#include "absl/status/statusor.h"
#include "benchmarks/case.h"
#include "benchmarks/report.h"
#include "benchmarks/testbed.h"

namespace gemops::benchmarks {

// Times one case on random inputs. With `check`, first compares a sample of its
// results with the reference; a difference is an error that describes it.
absl::StatusOr<Measurement> Measure(const Case& benchmark, Testbed& testbed,
                                    bool check);

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_MEASURE_H_
