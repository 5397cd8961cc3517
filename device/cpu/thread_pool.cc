// The default executor.
//
// Highway's pool makes the caller wait until every worker has woken, which
// takes longer than a small op does. Here the caller starts at once, and waits
// only for the workers that arrived in time to take a task.

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "gemops/device/cpu/cpu_quota.h"
#include "gemops/device/executor.h"

namespace gemops {
namespace {

int ThreadCount() {
  constexpr int kMaxThreads = 1024;
  int count = 0;
  const char* setting = std::getenv("GEMOPS_NUM_THREADS");
  if (setting != nullptr && absl::SimpleAtoi(setting, &count) && count > 0) {
    return std::min(count, kMaxThreads);
  }
  cpu_set_t cpus;
  count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  try {
    return cpu::LimitToCpuQuota(count);
  } catch (const std::bad_alloc&) {
    return count;  // Throwing would leave the pool busy for ever.
  }
}

// One ParallelFor call, whose tasks the threads claim as they get to them.
class Job {
 public:
  Job(int64_t tasks, int threads, Executor::RangeFunction run)
      : tasks_(tasks), threads_(threads), run_(run) {}

  void Drain() {
    int64_t begin = next_.load();
    while (begin < tasks_) {
      // Long claims keep the prefetchers streaming; short last ones let the
      // threads finish together.
      const int64_t end =
          begin + std::max<int64_t>((tasks_ - begin) / (2 * threads_), 1);
      if (next_.compare_exchange_weak(begin, end)) {
        run_(begin, end);
        begin = next_.load();
      }
    }
  }

 private:
  const int64_t tasks_;
  const int64_t threads_;
  const Executor::RangeFunction run_;
  std::atomic<int64_t> next_ = 0;
};

class ThreadPool {
 public:
  void Run(int64_t tasks, Executor::RangeFunction run) {
    if (tasks <= 1 || busy_.exchange(true)) {
      if (tasks > 0) run(0, tasks);
      return;
    }
    if (threads_ == 0) StartWorkers();
    Job job(tasks, threads_, run);
    Post(&job);
    if (tasks >= threads_) {
      posted_.notify_all();
    } else {
      for (int64_t i = 1; i < tasks; ++i) posted_.notify_one();
    }
    job.Drain();
    Post(nullptr);
    while (working_.load() != 0) std::this_thread::yield();
    busy_ = false;
  }

 private:
  // A thread that cannot be started is one fewer, not an error.
  void StartWorkers() {
    const auto work = [](void* pool) -> void* {
      static_cast<ThreadPool*>(pool)->Work();
    };
    const int wanted = ThreadCount();
    pthread_t thread;
    for (threads_ = 1; threads_ < wanted; ++threads_) {
      if (pthread_create(&thread, nullptr, work, this) != 0) break;
      pthread_setname_np(thread, "gemops");
      pthread_detach(thread);
    }
  }

  void Post(Job* job) {
    const std::scoped_lock lock(mutex_);
    job_ = job;
    ++posts_;
  }

  [[noreturn]] void Work() {
    for (uint64_t seen = 0;;) {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [&] { return job_ != nullptr && posts_ != seen; });
      seen = posts_;
      Job* job = job_;
      ++working_;
      lock.unlock();
      job->Drain();
      --working_;
    }
  }

  std::atomic<bool> busy_ = false;
  int threads_ = 0;  // Belongs to whoever set busy_.
  std::atomic<int> working_ = 0;

  std::mutex mutex_;
  std::condition_variable posted_;
  Job* job_ = nullptr;
  uint64_t posts_ = 0;
};

class PoolExecutor final : public Executor {
 public:
  // A forked child has none of the workers, and its copy of the pool may be
  // locked for ever, so it builds a new one over it.
  PoolExecutor() {
    pthread_atfork(nullptr, nullptr, [] {
      new (&static_cast<PoolExecutor&>(DefaultExecutor()).pool_) ThreadPool;
    });
  }

  void ParallelFor(int64_t tasks, RangeFunction run) override {
    pool_.Run(tasks, run);
  }

 private:
  ThreadPool pool_;
};

// Makes the executor when the library is loaded, which starts no thread. If the
// first op made it, and another thread forked meanwhile, the child would wait
// for ever for that initialization to end.
[[maybe_unused]] const Executor& made_at_load = DefaultExecutor();

}  // namespace

Executor& DefaultExecutor() {
  static absl::NoDestructor<PoolExecutor> executor;
  return *executor;
}

}  // namespace gemops
