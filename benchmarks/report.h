// Measurements as a table, as CSV and as JSON.

#ifndef GEMOPS_BENCHMARKS_REPORT_H_
#define GEMOPS_BENCHMARKS_REPORT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "benchmarks/testbed.h"

namespace gemops::benchmarks {

struct Measurement {
  std::string name;
  int64_t bytes = 0;  // Read and written by one call.
  double seconds = 0;
};

// The cases that were timed on one device.
struct Report {
  std::string device;
  std::string hardware;
  MemoryLimit limit;
  std::vector<Measurement> measurements;
};

// The table comes in parts, so that it can be printed as the run goes.
std::string TableHeader(const Report& report);
std::string TableRow(const Measurement& measurement, const MemoryLimit& limit);
std::string TableFooter(const Report& report);

std::string ToCsv(absl::Span<const Report> reports);
std::string ToJson(absl::Span<const Report> reports);

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_REPORT_H_
