// A list of arrays that one launch works through, each cut into blocks.

#ifndef GEMOPS_OPS_CUDA_LIST_H_
#define GEMOPS_OPS_CUDA_LIST_H_

#include <cstdint>

#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {

// It travels in the kernel's arguments, which need no upload and which a graph
// captures by value. A launch costs more the more it may carry.
template <class Item>
struct List {
  static constexpr int kCapacity = 128;

  int64_t blocks() const { return size > 0 ? ends[size - 1] : 0; }

  bool HasRoomFor(int64_t item_blocks) const {
    return size < kCapacity && blocks() + item_blocks <= kMaxCount;
  }

  Item& Add(int64_t item_blocks) {
    ends[size] = blocks() + item_blocks;
    return items[size++];
  }

#ifdef __CUDACC__
  // This block's item, and which of its blocks this is.
  __device__ const Item& Find(uint32_t& block) const {
    int index = 0;
#pragma unroll
    for (int step = kCapacity / 2; step > 0; step /= 2) {
      if (index + step < size && ends[index + step - 1] <= blockIdx.x) {
        index += step;
      }
    }
    block = blockIdx.x - (index > 0 ? ends[index - 1] : 0);
    return items[index];
  }
#endif

  int size = 0;
  uint32_t ends[kCapacity];
  Item items[kCapacity];
};

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_LIST_H_
