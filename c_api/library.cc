// The C functions about the library as a whole.

#include <cstdint>
#include <new>
#include <string>

#include "absl/base/no_destructor.h"
#include "c_api/errors.h"
#include "c_api/stream.h"
#include "gemops/c_api.h"
#include "gemops/device/device.h"
#include "gemops/device/executor.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/fused.h"
#include "gemops/table/table.h"

using namespace gemops::c_api;  // NOLINT(google-build-using-namespace)

int gemops_api_version() { return GEMOPS_API_VERSION; }

const char* gemops_vendor() {
  thread_local char name[64];
  return CopyText(gemops::VendorName(), name);
}

const char* gemops_simd_target() {
  thread_local char name[64];
  return CopyText(gemops::SimdTargetName(), name);
}

const char* gemops_op_table() try {
  static const absl::NoDestructor<std::string> kJson(gemops::TableAsJson());
  return kJson->c_str();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void gemops_parallel_for(int64_t tasks, gemops_range_function run, void* work) {
  gemops::DefaultExecutor().ParallelFor(
      tasks, [&](int64_t begin, int64_t end) { run(begin, end, work); });
}

gemops_status gemops_wait_for_kernels() {
  gemops_kernel_counts unused;
  return gemops_count_kernels(&unused);
}

gemops_status gemops_load_kernels(const gemops_stream* stream, int* are_ready) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckPointer("are_ready", are_ready));
    *are_ready = gemops::fuse::LoadKernels(OrDefault(stream).stream);
    return absl::OkStatus();
  });
}

gemops_status gemops_count_kernels(gemops_kernel_counts* counts) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckPointer("counts", counts));
    const gemops::fuse::KernelCounts all = gemops::fuse::WaitForKernels();
    *counts = {all.compiled, all.cached, all.failed, {}};
    CopyText(all.latest_failure, counts->latest_failure);
    return absl::OkStatus();
  });
}
