// A backward pass that works in the arena of its forward pass. Without CUDA
// graphs, it would likewise get each saved tensor's memory once it has read it.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_DONATION_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_DONATION_H_

#include <c10/util/ArrayRef.h>

#include <cstddef>
#include <cstdint>
#include <map>

#include "arena.h"
#include "runner.h"

namespace gemops::adapter {

// In a backward pass, replaces each lent tensor by a new view of its memory.
// A program that holds the saved tensor itself then counts as another user of
// that memory.
void ViewLoansAnew(Slots& slots);

// An arena that nothing will read after some entries have run, or null. All
// that it has lent is then in the `spent` slots, and in no other hands.
const Arena* FindDonor(const Slots& slots, c10::ArrayRef<int64_t> spent);

// During a capture, which parts of such an arena are in use.
class Donation {
 public:
  // The donor may be null, and then has nothing to give.
  explicit Donation(const Arena* donor) : donor_(donor) {}

  bool Contains(const void* data, size_t bytes) const;

  // A saved tensor is in use until it has been released as often as it was
  // held. Call these only for what the donor contains.
  void Hold(const void* data, size_t bytes);
  void Release(const void* data);

  // Takes the smallest free part that is large enough, for the rest of the
  // capture. Returns null if there is none.
  std::byte* Take(size_t bytes);

 private:
  struct Part {
    size_t bytes = 0;
    int holders = 0;
  };

  size_t OffsetOf(const void* data) const;

  const Arena* const donor_;
  std::map<size_t, Part> in_use_;  // By offset.
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_DONATION_H_
