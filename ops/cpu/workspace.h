// Room for tiles and partial results, off the stack: a caller's thread may have
// little of that.

#ifndef GEMOPS_OPS_CPU_WORKSPACE_H_
#define GEMOPS_OPS_CPU_WORKSPACE_H_

#include <cstddef>
#include <new>
#include <type_traits>

#include "gemops/ops/cpu/tuning.h"

namespace gemops::cpu {

// A thread's first loan allocates this much, which the thread keeps until it
// ends. It holds the most that any engine has on loan at once.
inline constexpr size_t kWorkspaceBytes = 128 << 10;

// Loans end in the reverse order of their start.
std::byte* BorrowWorkspace(size_t bytes);
void ReturnWorkspace(size_t bytes);

// An uninitialized T in this thread's workspace, to use as a local variable.
template <class T>
class Borrowed {
 public:
  static_assert(std::is_trivial_v<T> && alignof(T) == kCacheLine &&
                sizeof(T) <= kWorkspaceBytes);

  Borrowed() : object_(new (BorrowWorkspace(sizeof(T))) T) {}
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { ReturnWorkspace(sizeof(T)); }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }

 private:
  T* const object_;
};

// Where an operand's tile is gathered or converted.
struct Stage {
  alignas(kCacheLine) std::byte bytes[kStageBytes];
};

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_WORKSPACE_H_
