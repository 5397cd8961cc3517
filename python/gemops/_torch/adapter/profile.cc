#include "profile.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>

#include "tensors.h"

namespace gemops::adapter {
namespace {

// Null unless the value is a tensor with a storage.
const c10::StorageImpl* StorageOf(const c10::IValue& value) {
  if (!value.isTensor() || !value.toTensor().has_storage()) return nullptr;
  return value.toTensor().storage().unsafeGetStorageImpl();
}

// The sum of `measure` over the value's tensors.
size_t SumOver(const c10::IValue& value, size_t (*measure)(const at::Tensor&)) {
  if (StorageOf(value) != nullptr) return measure(value.toTensor());
  size_t sum = 0;
  if (!value.isList()) return sum;
  for (const c10::IValue& each : value.toListRef()) {
    sum += SumOver(each, measure);
  }
  return sum;
}

size_t BytesStored(const at::Tensor& tensor) {
  return tensor.storage().nbytes();
}

size_t BytesTouched(const at::Tensor& tensor) {
  return std::min(tensor.nbytes(), SpanOf(tensor));
}

// Follows which slots share memory.
class Profiler {
 public:
  Profiler(const Stretch& stretch, Slots& slots) : slots_(slots) {
    std::unordered_map<const c10::StorageImpl*, size_t> by_storage;
    for (const int64_t slot : stretch.inputs) {
      const auto [found, is_new] =
          by_storage.try_emplace(StorageOf(slots[slot]), memories_.size());
      if (is_new) memories_.emplace_back();
      of_inputs_.push_back(found->second);
      Assign(slot, found->second);
    }
  }

  void Run(const Entry& entry) {
    for (const int64_t slot : entry.in_place) {
      if (of_slots_.contains(slot)) memories_[of_slots_[slot]].must_stay = true;
    }
    entry.node->Run(slots_);
    for (const int64_t slot : entry.writes) {
      if (!of_slots_.contains(slot)) Assign(slot, MemoryOf(slot, entry));
    }
    profile_.peak = std::max(profile_.peak, live_bytes_);
    for (const auto* used : {&entry.reads, &entry.writes}) {
      if (entry.is_view) break;
      for (const int64_t slot : *used) {
        // An update in place, as of a KV cache, may touch very little.
        if (!entry.in_place.empty() &&
            memories_[of_slots_.at(slot)].must_stay) {
          continue;
        }
        profile_.traffic += SumOver(slots_[slot], BytesTouched);
      }
    }
    for (const int64_t slot : entry.last_uses) {
      Memory& memory = memories_[of_slots_.at(slot)];
      if (--memory.slots == 0) live_bytes_ -= memory.bytes;
    }
    entry.FreeLastUses(slots_);
  }

  Profile Finish(const Stretch& stretch,
                 const std::vector<bool>& saved_only) && {
    for (const int64_t slot : stretch.outputs) {
      if (saved_only[slot]) continue;
      const size_t bytes =
          std::exchange(memories_[of_slots_.at(slot)].bytes, 0);
      profile_.copied_count += bytes > 0;
      profile_.copied_bytes += bytes;
    }
    for (const size_t memory : of_inputs_) {
      profile_.must_stay.push_back(memories_[memory].must_stay);
    }
    return std::move(profile_);
  }

 private:
  struct Memory {
    size_t bytes = 0;  // None for an input's.
    int slots = 0;
    bool must_stay = false;
  };

  void Assign(int64_t slot, size_t memory) {
    of_slots_[slot] = memory;
    ++memories_[memory].slots;
  }

  // That of a result: an operand's, or a new one.
  size_t MemoryOf(int64_t result, const Entry& entry) {
    const c10::StorageImpl* storage = StorageOf(slots_[result]);
    for (const int64_t slot : entry.reads) {
      const c10::StorageImpl* other = StorageOf(slots_[slot]);
      // A list has no one storage, and a reshape may have copied.
      if (storage != nullptr && other != nullptr ? storage == other
                                                 : entry.is_view) {
        return of_slots_.at(slot);
      }
    }
    const size_t bytes = SumOver(slots_[result], BytesStored);
    live_bytes_ += bytes;
    profile_.largest = std::max(profile_.largest, bytes);
    memories_.push_back({bytes});
    return memories_.size() - 1;
  }

  Slots& slots_;
  std::vector<Memory> memories_;
  std::unordered_map<int64_t, size_t> of_slots_;
  std::vector<size_t> of_inputs_;
  size_t live_bytes_ = 0;
  Profile profile_;
};

}  // namespace

Profile RunProfiled(const Stretch& stretch, const std::vector<bool>& saved_only,
                    Slots& slots) {
  Profiler profiler(stretch, slots);
  for (const Entry& entry : stretch.entries) profiler.Run(entry);
  return std::move(profiler).Finish(stretch, saved_only);
}

}  // namespace gemops::adapter
