#include "gemops/ops/cpu/workspace.h"

#include <cassert>
#include <cstddef>
#include <utility>

namespace gemops::cpu {
namespace {

struct Block {
  alignas(kCacheLine) std::byte bytes[kWorkspaceBytes];
};

// Plain data, so that an op still works in a destructor that runs after
// Owner's.
thread_local Block* block = nullptr;
thread_local size_t lent = 0;

struct Owner {
  ~Owner() { delete std::exchange(block, nullptr); }
};

}  // namespace

std::byte* BorrowWorkspace(size_t bytes) {
  if (block == nullptr) [[unlikely]] {
    thread_local const Owner owner;
    block = new Block;
  }
  assert(lent + bytes <= kWorkspaceBytes);
  return block->bytes + std::exchange(lent, lent + bytes);
}

void ReturnWorkspace(size_t bytes) { lent -= bytes; }

}  // namespace gemops::cpu
