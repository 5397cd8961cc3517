#include "gemops/fuse/fork.h"

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <ctime>
#include <iterator>

namespace gemops::fuse {
namespace {

// Before release 2.36, glibc holds a lock during fork handlers that loading or
// unloading a library may need. So a blocker could be waiting for the fork.
constexpr int kLongestWaitSeconds = 60;

// Blockers are its readers, and a fork is its writer. New readers queue behind
// a waiting writer, or busy threads could hold off a fork for ever.
constexpr pthread_rwlock_t kOpenGate =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t gate = kOpenGate;

struct alignas(64) MutexInOwnCacheLine {
  std::mutex mutex;
};
constinit MutexInOwnCacheLine mutexes[16];

// Guarded by all of the mutexes.
bool fork_holds_gate = false;

void BeforeFork() {
  timespec deadline = {};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += kLongestWaitSeconds;
  const bool holds_gate = pthread_rwlock_timedwrlock(&gate, &deadline) == 0;
  for (auto& each : mutexes) each.mutex.lock();
  fork_holds_gate = holds_gate;
}

void Unlock() {
  if (fork_holds_gate) pthread_rwlock_unlock(&gate);
  for (auto& each : mutexes) each.mutex.unlock();
}

void AfterForkInChild() {
  Unlock();
  // The gate still counts the parent's threads that were waiting at it.
  gate = kOpenGate;
}

[[gnu::constructor]] void RegisterForkHandlers() {
  pthread_atfork(BeforeFork, Unlock, AfterForkInChild);
}

}  // namespace

ForkBlocker::ForkBlocker() { pthread_rwlock_rdlock(&gate); }

ForkBlocker::~ForkBlocker() { pthread_rwlock_unlock(&gate); }

std::mutex& BorrowForkSafeMutex() {
  static constinit std::atomic<size_t> borrowed = 0;
  return mutexes[borrowed++ % std::size(mutexes)].mutex;
}

}  // namespace gemops::fuse
