#include "inner_heap.h"

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <cstddef>
#include <map>
#include <mutex>

#include "registration.h"

namespace gemops::adapter {
namespace {

constexpr size_t kHeapBytes = size_t{256} << 20;
// malloc reuses smaller blocks by itself.
constexpr size_t kLeastHeapBlock = size_t{128} << 10;
constexpr size_t kHeapAlignment = 64;

class InnerHeap final : public c10::Allocator {
 public:
  // It is never destroyed, since tensors may outlive everything else.
  static InnerHeap& Get() {
    static InnerHeap& heap = *new InnerHeap;
    return heap;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* const data = bytes >= kLeastHeapBlock ? Take(bytes) : nullptr;
    if (data == nullptr) return c10::GetCPUAllocator()->allocate(bytes);
    c10::profiledCPUMemoryReporter().New(data, bytes);
    return {data, data, Free, c10::Device(c10::kCPU)};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  // Takes the lowest gap that fits, so that as few pages as possible are
  // touched.
  void* Take(size_t bytes) {
    if (bytes > kHeapBytes) return nullptr;
    bytes = (bytes + kHeapAlignment - 1) / kHeapAlignment * kHeapAlignment;
    const std::lock_guard lock(StateMutex());
    if (base_ == nullptr) {
      void* const pages =
          mmap(nullptr, kHeapBytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (pages == MAP_FAILED) return nullptr;
      base_ = static_cast<std::byte*>(pages);
    }
    size_t begin = 0;
    for (const auto& [taken_from, taken_to] : blocks_) {
      if (taken_from - begin >= bytes) break;
      begin = taken_to;
    }
    if (bytes > kHeapBytes - begin) return nullptr;
    blocks_.emplace(begin, begin + bytes);
    return base_ + begin;
  }

  static void Free(void* data) {
    c10::profiledCPUMemoryReporter().Delete(data);
    const std::lock_guard lock(StateMutex());
    Get().blocks_.erase(static_cast<std::byte*>(data) - Get().base_);
  }

  // Guarded by StateMutex(). The blocks in use, as offsets from their start to
  // their end.
  std::byte* base_ = nullptr;
  std::map<size_t, size_t> blocks_;
};

}  // namespace

c10::Allocator* InnerAllocator() { return &InnerHeap::Get(); }

}  // namespace gemops::adapter
