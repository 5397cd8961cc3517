// The places where ops can run.

#ifndef GEMOPS_TESTS_SUPPORT_BACKEND_H_
#define GEMOPS_TESTS_SUPPORT_BACKEND_H_

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "gemops/device/device.h"
#include "gemops/device/stream.h"
#include "gtest/gtest.h"

namespace gemops::test {

struct Backend {
  std::string name;
  Device device;
  int64_t simd_target;  // A Highway target, or 0 for the host's best.

  friend std::ostream& operator<<(std::ostream& stream,
                                  const Backend& backend) {
    return stream << backend.name;
  }
};

// Each Highway target that the host has, best first, then the accelerator.
const std::vector<Backend>& AllBackends();

// Sets up a back end for one test. A missing accelerator skips the test, or
// fails it if GEMOPS_REQUIRE_ACCELERATOR is set.
class BackendTest : public testing::Test {
 protected:
  virtual const Backend& backend() const = 0;

  void SetUp() override;
  void TearDown() override;

  const Stream& stream() const { return stream_; }
  bool on_cpu() const { return backend().device.is_cpu(); }

  // Another stream on the same device.
  Stream NewStream(StreamOptions options = {}) const;

 private:
  Stream stream_;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SUPPORT_BACKEND_H_
