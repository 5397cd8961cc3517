#ifndef GEMOPS_DEVICE_EXECUTOR_H_
#define GEMOPS_DEVICE_EXECUTOR_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace gemops {

// The threads that CPU ops run on. Implement it to lend gemops your own pool.
class Executor {
 public:
  using RangeFunction = absl::FunctionRef<void(int64_t begin, int64_t end)>;

  virtual ~Executor() = default;

  // Calls `run` on ranges that together cover [0, tasks) once, on any threads
  // and in any order, and returns when all have finished. Each task is worth a
  // thread's while, and how they are grouped never changes a result. Called
  // from whichever threads call ops, the pool's own among them.
  virtual void ParallelFor(int64_t tasks, RangeFunction run) = 0;

  // Override this if the same thread always takes the same equal range, as in
  // OpenMP's static schedule, and return how many threads there are. Ops then
  // cut their data alike, so that each thread reads what it wrote itself in the
  // op before, from its own cache. It is only a hint, and 0 means no such pool.
  virtual int StaticThreadCount() const { return 0; }
};

// The pool of streams that were given none. Its threads start on first use:
// GEMOPS_NUM_THREADS of them, counting the caller, or else one for each CPU in
// the affinity mask, within the cgroup's CPU quota. A caller that finds it busy
// does its own work alone.
Executor& DefaultExecutor();

}  // namespace gemops

#endif  // GEMOPS_DEVICE_EXECUTOR_H_
