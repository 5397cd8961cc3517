#ifndef GEMOPS_ENGINES_SORT_PAIRS_H_
#define GEMOPS_ENGINES_SORT_PAIRS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/sort/radix.h"
#include "gemops/ops/launch.h"

namespace gemops::sort {

// Keys and values in a GPU's scratch memory, for a kernel to fill.
class Pairs {
 public:
  explicit Pairs(const Stream& stream) : stream_(stream), scratch_(stream) {}

  // Allocates room for `count` pairs, which must be fewer than 2^31.
  absl::Status Allocate(int64_t count, bool has_wide_keys) {
    constexpr size_t kAlignment = 256;
    buffers_ = {};
    buffers_.count = static_cast<uint32_t>(count);
    buffers_.has_wide_keys = has_wide_keys;
    const size_t key_size = has_wide_keys ? 8 : 4;
    GEMOPS_RETURN_IF_ERROR(Sort(static_cast<int>(8 * key_size)));
    const size_t room = (count + kAlignment - 1) / kAlignment * kAlignment;
    GEMOPS_RETURN_IF_ERROR(scratch_.Allocate(
        2 * room * (key_size + sizeof(uint32_t)) + buffers_.spare_bytes));
    std::byte* next = scratch_.data();
    for (const int i : {0, 1}) {
      buffers_.keys[i] = next;
      buffers_.values[i] = reinterpret_cast<uint32_t*>(next + room * key_size);
      next += room * (key_size + sizeof(uint32_t));
    }
    buffers_.spare = next;
    return absl::OkStatus();
  }

  // Sorts the pairs stably by the keys' lowest `bits`. This may change the
  // addresses that keys() and values() return.
  absl::Status Sort(int bits) {
    return cuda::Launcher::Of(stream_).Lend(
        [&](void* native) { return RadixSort(buffers_, bits, native); });
  }

  std::byte* keys() const { return buffers_.keys[0]; }
  uint32_t* values() const { return buffers_.values[0]; }

 private:
  const Stream& stream_;
  Scratch scratch_;
  RadixBuffers buffers_;
};

}  // namespace gemops::sort

#endif  // GEMOPS_ENGINES_SORT_PAIRS_H_
