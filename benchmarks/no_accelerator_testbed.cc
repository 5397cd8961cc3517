// For builds whose vendor, if any, the benchmark has no timer for.

#include "benchmarks/testbed.h"

namespace gemops::benchmarks {

absl::StatusOr<std::unique_ptr<Testbed>> MakeAcceleratorTestbed(
    const TestbedOptions& /*options*/) {
  return absl::UnavailableError(
      "the benchmark was built without --config=cuda");
}

}  // namespace gemops::benchmarks
