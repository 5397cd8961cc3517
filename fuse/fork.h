// A forked child has only the thread that called fork(), so a lock that another
// thread held at that moment would stay locked. These two make fork() wait.

#ifndef GEMOPS_FUSE_FORK_H_
#define GEMOPS_FUSE_FORK_H_

#include <mutex>

namespace gemops::fuse {

// While one exists, a fork() in another thread waits, for up to a minute. It is
// for code that takes locks which are not ours to mend, such as NVRTC's. Many
// threads may each have one, but no thread may have two.
class ForkBlocker {
 public:
  ForkBlocker();
  ForkBlocker(const ForkBlocker&) = delete;
  ForkBlocker& operator=(const ForkBlocker&) = delete;
  ~ForkBlocker();
};

// A mutex that is never locked when a child starts. There are only a few, which
// their borrowers share: so hold it briefly, and meanwhile neither lock another
// nor make a ForkBlocker.
std::mutex& BorrowForkSafeMutex();

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_FORK_H_
