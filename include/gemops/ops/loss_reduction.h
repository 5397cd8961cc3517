#ifndef GEMOPS_OPS_LOSS_REDUCTION_H_
#define GEMOPS_OPS_LOSS_REDUCTION_H_

#include <cstdint>

namespace gemops {

// What becomes of the losses of all elements. The order is PyTorch's.
enum class LossReduction : uint8_t { kNone, kMean, kSum };

}  // namespace gemops

#endif  // GEMOPS_OPS_LOSS_REDUCTION_H_
