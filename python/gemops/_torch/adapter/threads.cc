// GNU OpenMP's threads do not survive a fork, and a child that asks for them
// waits for ever. A program may fork safely only because PyTorch runs its ops
// on one thread, which gemops need not do. So we end the threads before each
// fork, and both processes start new ones when they next need them.
//
// After a fork that we did not see, we use threads of our own for as long as
// PyTorch might have used none. Two pools would compete for the cores.

#include "threads.h"

#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <c10/util/accumulate.h>
#include <pthread.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

#include "tensors.h"

// OpenMP 5, from whichever runtime PyTorch has loaded.
extern "C" [[gnu::weak, gnu::visibility("default")]] int omp_pause_resource_all(
    int kind);

namespace gemops::adapter {
namespace {

// Each thread that starts parallel loops has its own team of OpenMP's threads.
thread_local bool needs_openmp = false;

bool HasItsTeam() { return !kMayHaveLostThreads || needs_openmp; }

void EndOpenMpThreads() {
  constexpr int kKeepSettings = 1;  // omp_pause_soft
  if (HasItsTeam()) omp_pause_resource_all(kKeepSettings);
}

// Whether this process is a fork that has not called exec, as Linux records.
bool IsForked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string stat;
  std::getline(std::ifstream("/proc/self/stat"), stat);
  // The flags are the seventh field after the command's name.
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < 6; ++i) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

const bool ends_threads_at_forks =
    omp_pause_resource_all != nullptr &&
    pthread_atfork(EndOpenMpThreads, nullptr, nullptr) == 0;

// It is 1 within another parallel loop.
int ThreadCount(void* = nullptr) noexcept {
  return at::in_parallel_region() ? 1 : at::get_num_threads();
}

void OnOwnThreads(int64_t tasks, gemops_range_function run, void* context) {
  const int64_t shares = std::min<int64_t>(tasks, ThreadCount());
  auto run_shares = [&](int64_t begin, int64_t end) {
    run(tasks * begin / shares, tasks * end / shares, context);
  };
  gemops_parallel_for(
      shares,
      [](int64_t begin, int64_t end, void* function) {
        (*static_cast<decltype(run_shares)*>(function))(begin, end);
      },
      &run_shares);
}

void ParallelFor(void*, int64_t tasks, gemops_range_function run,
                 void* context) noexcept {
  if (!ends_threads_at_forks || !HasItsTeam()) {
    return OnOwnThreads(tasks, run, context);
  }
  // Unlike the at::parallel_for template, this was compiled with PyTorch, so it
  // runs on the OpenMP runtime that PyTorch uses, whichever our compiler has.
  torch_parallel_for(0, tasks, /*grain_size=*/1, run, context);
}

}  // namespace

constinit const gemops_thread_pool kPyTorchThreads = {ParallelFor, ThreadCount,
                                                      nullptr};

const bool kMayHaveLostThreads = IsForked();

void NotePointwise(const DLTensor& result) {
  const int64_t count = c10::multiply_integers(SizesOf(result));
  needs_openmp |= count >= 2 * at::internal::GRAIN_SIZE && ThreadCount() > 1;
}

}  // namespace gemops::adapter
