// A CUDA stream beside other people's kernels, and beside other GPUs.

#include <cuda_runtime_api.h>

#include <thread>

#include "gemops/ops/transfer.h"
#include "gemops/pointwise/arithmetic.h"
#include "tests/support/cuda_support.h"
#include "tests/support/harness.h"

namespace {

// If not negative, the GPU that this thread claims to have current.
thread_local int claimed_device = -1;
thread_local int switches_to_claimed = 0;

}  // namespace

// The linker sends the library's calls here; see BUILD.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
cudaError_t __real_cudaGetDevice(int* device);
cudaError_t __real_cudaSetDevice(int device);

cudaError_t __wrap_cudaGetDevice(int* device) {
  if (claimed_device < 0) return __real_cudaGetDevice(device);
  *device = claimed_device;
  return cudaSuccess;
}

cudaError_t __wrap_cudaSetDevice(int device) {
  if (device != claimed_device) return __real_cudaSetDevice(device);
  ++switches_to_claimed;
  return cudaSuccess;
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace gemops::test {
namespace {

class CudaNeighboursTest : public CallTest {
 protected:
  const Backend& backend() const override { return AllBackends().back(); }
};

// Choosing a GPU makes a context on it, so that must not be how we go back.
TEST_F(CudaNeighboursTest, TheThreadsOwnGpuIsNeverChosen) {
  std::jthread([&] {
    claimed_device = 1;
    {
      const Stream own = NewStream();
      const Tensor x = ToDevice(own, Ones({8}).view()).value();
      const Tensor doubled = ToHost(own, Mul(own, x, 2).value()).value();
      EXPECT_EQ(doubled.data<float>()[7], 2);
    }
    EXPECT_EQ(switches_to_claimed, 0);
  });
}

// Lets the next kernel start at once, and stores 3 some milliseconds later.
constexpr char kSlowProducer[] = R"(
  .version 7.8
  .target sm_90
  .address_size 64
  .visible .entry produce(.param .u64 destination) {
    .reg .pred early;
    .reg .u64 to, now, due;
    ld.param.u64 to, [destination];
    griddepcontrol.launch_dependents;
    mov.u64 now, %globaltimer;
    add.u64 due, now, 20000000;
  wait:
    mov.u64 now, %globaltimer;
    setp.lt.u64 early, now, due;
    @early bra wait;
    st.f32 [to], 3.0;
    ret;
  }
)";

// Code built for an older GPU cannot wait, so it must not be started early.
TEST_F(CudaNeighboursTest, AKernelSeesAllThatTheOneBeforeItWrote) {
  int major = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (major < 9) GTEST_SKIP() << "this GPU starts no kernel early";
  cudaLibrary_t library = nullptr;
  cudaKernel_t produce = nullptr;
  ASSERT_OK(ToStatus(cudaLibraryLoadData(&library, kSlowProducer, nullptr,
                                         nullptr, 0, nullptr, nullptr, 0)));
  ASSERT_OK(ToStatus(cudaLibraryGetKernel(&produce, library, "produce")));

  // The first round also loads the kernels, which waits for the GPU.
  for (int round = 0; round < 3; ++round) {
    const Tensor x = ToDevice(stream(), Ones({1}).view()).value();
    const Tensor y = ToDevice(stream(), Ones({1}).view()).value();
    void* destination = x.data();
    void* arguments[] = {static_cast<void*>(&destination)};
    ASSERT_OK(ToStatus(
        cudaLaunchKernel(produce, dim3(1), dim3(1), arguments, 0,
                         static_cast<cudaStream_t>(stream().native_stream()))));
    ASSERT_OK(MulInto(stream(), x, 2, y));
    EXPECT_EQ(*ToHost(stream(), y).value().data<float>(), 6);
  }
  EXPECT_OK(ToStatus(cudaLibraryUnload(library)));
}

}  // namespace
}  // namespace gemops::test
