#ifndef GEMOPS_BENCHMARKS_TESTBED_H_
#define GEMOPS_BENCHMARKS_TESTBED_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/gemops.h"

namespace gemops::benchmarks {

// The time that an op would take if it only had to move its bytes.
struct MemoryLimit {
  double SecondsFor(int64_t bytes) const {
    return static_cast<double>(bytes) / bytes_per_second + launch_seconds;
  }

  double bytes_per_second = 0;
  double launch_seconds = 0;
};

// A device, and the method by which calls are timed on it.
class Testbed {
 public:
  // Makes one call, on the given copy of its inputs.
  using Call = absl::FunctionRef<absl::Status(int copy)>;

  virtual ~Testbed() = default;

  virtual const Stream& stream() const = 0;

  // Names the hardware, for the report.
  virtual std::string Describe() const = 0;

  // Measures the limit with loops of our own, which share nothing with the ops.
  virtual absl::StatusOr<MemoryLimit> MeasureLimit() = 0;

  // Puts the host's uint8 `block`, of which a call reads `bytes_read`, on the
  // device as many times as the method wants. Returns the copies' addresses,
  // valid while `block` is and until the next Stage().
  virtual absl::StatusOr<std::vector<const void*>> Stage(
      const View& block, int64_t bytes_read) = 0;

  // The median seconds of one call, after a warm-up.
  virtual absl::StatusOr<double> Time(int copies, Call call) = 0;
};

struct TestbedOptions {
  // The number of timings behind a median; 0 leaves it to the method.
  int repetitions = 0;
  // Whether an accelerator's stream keeps its own allocator, instead of one
  // that caches blocks as PyTorch's does.
  bool default_allocator = false;
};

// Times single calls by the clock, on the default executor.
std::unique_ptr<Testbed> MakeCpuTestbed(const TestbedOptions& options);

// Defined by the vendor's source file. The error says why there is none.
absl::StatusOr<std::unique_ptr<Testbed>> MakeAcceleratorTestbed(
    const TestbedOptions& options);

// The middle one of one or more values.
inline double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_TESTBED_H_
