#include "tests/support/backend.h"

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace gemops::test {

const std::vector<Backend>& AllBackends() {
  static const absl::NoDestructor kBackends([] {
    std::vector<Backend> backends;
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      backends.push_back({hwy::TargetName(target), Device::Cpu(), target});
    }
    backends.push_back({"Accelerator", Device::Accelerator(), 0});
    return backends;
  }());
  return *kBackends;
}

void BackendTest::SetUp() {
  hwy::SetSupportedTargetsForTest(backend().simd_target);
  if (on_cpu()) {
    ASSERT_EQ(SimdTargetName(), backend().name);
    return;
  }
  const absl::StatusOr<Stream> stream =
      Stream::Create(backend().device, {.allow_host_fallback = true});
  if (stream.ok()) {
    stream_ = *stream;
  } else if (std::getenv("GEMOPS_REQUIRE_ACCELERATOR") != nullptr) {
    FAIL() << stream.status();
  } else {
    GTEST_SKIP() << stream.status().message();
  }
}

void BackendTest::TearDown() {
  EXPECT_EQ(stream_.Synchronize(), absl::OkStatus());
  hwy::SetSupportedTargetsForTest(0);
}

Stream BackendTest::NewStream(StreamOptions options) const {
  options.allow_host_fallback = true;
  return Stream::Create(backend().device, options).value();
}

}  // namespace gemops::test
