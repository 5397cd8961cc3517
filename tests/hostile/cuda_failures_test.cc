// What a CUDA build says on a host where it cannot run.

#include <dlfcn.h>
#include <sys/wait.h>

#include <cstdlib>
#include <iostream>

#include "absl/status/status.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/transfer.h"
#include "gemops/pointwise/div.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr auto kFailedPrecondition = absl::StatusCode::kFailedPrecondition;

absl::Status RunAnOp() {
  GEMOPS_DECLARE_OR_RETURN(stream, Stream::Create(Device::Accelerator()));
  GEMOPS_DECLARE_OR_RETURN(x, ToDevice(stream, Ones({8}).view()));
  GEMOPS_RETURN_IF_ERROR(DivInto(stream, x, 2, x));
  return stream.Synchronize();
}

// The driver reads its variables once, so these run in a new process, which
// prints the status and exits with its code.
class CudaFailuresTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void RunWith(const char* variable, const char* value) {
    setenv(variable, value, 1);
    const absl::Status status = RunAnOp();
    std::cerr << status << "\n";
    std::_Exit(status.raw_code());
  }

  // Asking the CUDA runtime would start the driver, too early.
  static bool HasDriver() {
    return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;
  }
};

TEST_F(CudaFailuresTest, AMissingDriverIsNamed) {
  if (HasDriver()) GTEST_SKIP() << "this host has a driver";
  EXPECT_TRUE(Fails(RunAnOp(), kFailedPrecondition, {"driver is missing"}));
  EXPECT_OK(Div(Stream(), Ones({8}).view(), 2)) << "the CPU still works";
}

TEST_F(CudaFailuresTest, AMissingGpuIsNamed) {
  if (!HasDriver()) GTEST_SKIP() << "this host has no driver";
  EXPECT_EXIT(RunWith("CUDA_VISIBLE_DEVICES", ""),
              testing::ExitedWithCode(static_cast<int>(kFailedPrecondition)),
              "no CUDA-capable device");
}

// Told to ignore machine code, the driver finds none for its GPU.
TEST_F(CudaFailuresTest, AMissingArchitectureIsNamed) {
  if (!HasDriver()) GTEST_SKIP() << "this host has no driver";
  int code = -1;
  const auto exited = [&](int status) {
    code = WEXITSTATUS(status);
    return WIFEXITED(status);
  };
  EXPECT_EXIT(RunWith("CUDA_FORCE_PTX_JIT", "1"), exited,
              "^OK|add it to --//device:cuda_architectures");
  if (code == 0) GTEST_SKIP() << "this build has PTX, which ran";
  EXPECT_EQ(code, static_cast<int>(kFailedPrecondition));
}

}  // namespace
}  // namespace gemops::test
