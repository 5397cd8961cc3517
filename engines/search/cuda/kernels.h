// The contract between the search engine's host code and its CUDA kernels.

#ifndef GEMOPS_ENGINES_SEARCH_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_SEARCH_CUDA_KERNELS_H_

#include "gemops/engines/search/work.h"

namespace gemops::search {

// The values that a thread looks up.
inline constexpr int kPerThread = 4;

const void* SearchKernel(const Work& work);

}  // namespace gemops::search

#endif  // GEMOPS_ENGINES_SEARCH_CUDA_KERNELS_H_
