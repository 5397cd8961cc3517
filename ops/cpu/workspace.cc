#include "gemops/ops/cpu/workspace.h"

#include <pthread.h>

#include <cassert>
#include <cstddef>
#include <mutex>
#include <optional>
#include <utility>

namespace gemops::cpu {
namespace {

struct Block {
  alignas(kCacheLine) std::byte bytes[kWorkspaceBytes];
  Block* next = nullptr;
  // False in a forked child, for the blocks of the threads that it lacks.
  bool has_thread = true;
};

thread_local Block* own_block = nullptr;
thread_local size_t lent = 0;

// Every thread's block is also on this list. A forked child inherits all the
// blocks but only one of the threads, and gives the rest to its new threads.
constinit std::mutex mutex;
constinit Block* all_blocks = nullptr;
// Its destructor frees a thread's block when the thread ends. That of a
// thread_local would be recorded in memory that a forked child also loses.
constinit std::optional<pthread_key_t> thread_exit_key;

void FreeOwnBlock(void*) {
  {
    const std::scoped_lock lock(mutex);
    Block** link = &all_blocks;
    while (*link != own_block) link = &(*link)->next;
    *link = own_block->next;
  }
  delete std::exchange(own_block, nullptr);
}

// Returns a block that a fork left without its thread, or else a new one.
Block* ClaimBlock() {
  std::unique_lock lock(mutex);
  for (Block* block = all_blocks; block != nullptr; block = block->next) {
    if (!std::exchange(block->has_thread, true)) return block;
  }
  // An allocator has locks of its own, which a fork may take before ours.
  lock.unlock();
  auto* const block = new Block;
  lock.lock();
  block->next = std::exchange(all_blocks, block);
  return block;
}

[[gnu::cold]] void SetUpOwnBlock() {
  own_block = ClaimBlock();
  const std::scoped_lock lock(mutex);
  if (thread_exit_key) pthread_setspecific(*thread_exit_key, own_block);
}

// Hooks into forks and into the ends of threads while the library is loaded.
class Hooks {
 public:
  Hooks() {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, ResumeInChild);
    const std::scoped_lock lock(mutex);
    pthread_key_t key = 0;
    if (pthread_key_create(&key, FreeOwnBlock) == 0) thread_exit_key = key;
  }

  // A thread that ends after dlclose() must not call code that is gone.
  ~Hooks() {
    const std::scoped_lock lock(mutex);
    if (thread_exit_key) pthread_key_delete(*thread_exit_key);
    thread_exit_key.reset();
  }

 private:
  static void ResumeInChild() {
    for (Block* block = all_blocks; block != nullptr; block = block->next) {
      block->has_thread = block == own_block;
    }
    mutex.unlock();
  }
};

const Hooks hooks;

}  // namespace

std::byte* BorrowWorkspace(size_t bytes) {
  if (own_block == nullptr) [[unlikely]] {
    SetUpOwnBlock();
  }
  assert(lent + bytes <= kWorkspaceBytes);
  return own_block->bytes + std::exchange(lent, lent + bytes);
}

void ReturnWorkspace(size_t bytes) { lent -= bytes; }

}  // namespace gemops::cpu
