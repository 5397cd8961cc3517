#include "donation.h"

#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace gemops::adapter {
namespace {

// As PyTorch's allocator aligns its blocks.
constexpr size_t kBlockAlignment = 512;

// Whether this is a backward pass that frees its saved tensors.
bool IsLastBackward() {
  return !torch::autograd::get_current_graph_task_keep_graph();
}

const Arena* LenderOf(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().has_storage()
             ? Arena::LenderOf(value.toTensor().storage())
             : nullptr;
}

}  // namespace

void ViewLoansAnew(Slots& slots) {
  if (!IsLastBackward()) return;
  for (c10::IValue& each : slots) {
    if (LenderOf(each) != nullptr) each = each.toTensor().tensor_data();
  }
}

const Arena* FindDonor(const Slots& slots, c10::ArrayRef<int64_t> spent) {
  if (!IsLastBackward()) return nullptr;
  std::vector<bool> is_spent(slots.size());
  for (const int64_t slot : spent) is_spent[slot] = true;

  const Arena* donor = nullptr;
  std::vector<std::pair<const c10::StorageImpl*, const c10::TensorImpl*>> loans;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const Arena* lender = LenderOf(slots[slot]);
    if (lender == nullptr) continue;
    if (donor == nullptr) donor = lender;
    if (lender != donor) continue;
    if (!is_spent[slot]) return nullptr;
    const at::Tensor& tensor = slots[slot].toTensor();
    loans.emplace_back(tensor.storage().unsafeGetStorageImpl(),
                       tensor.unsafeGetTensorImpl());
  }
  std::ranges::sort(loans);
  loans.erase(std::unique(loans.begin(), loans.end()), loans.end());
  int64_t storages = 0;
  for (auto first = loans.begin(); first != loans.end(); ++storages) {
    const auto end = std::find_if(first, loans.end(), [&](const auto& loan) {
      return loan.first != first->first;
    });
    if (std::cmp_not_equal(first->second->storage().use_count(), end - first)) {
      return nullptr;
    }
    first = end;
  }
  return donor != nullptr && donor->loan_count() == storages ? donor : nullptr;
}

bool Donation::Contains(const void* data, size_t bytes) const {
  return donor_ != nullptr && OffsetOf(data) < donor_->bytes() &&
         bytes <= donor_->bytes() - OffsetOf(data);
}

void Donation::Hold(const void* data, size_t bytes) {
  Part& part = in_use_[OffsetOf(data)];
  part.bytes = std::max(part.bytes, bytes);
  ++part.holders;
}

void Donation::Release(const void* data) {
  const auto part = in_use_.find(OffsetOf(data));
  if (--part->second.holders == 0) in_use_.erase(part);
}

std::byte* Donation::Take(size_t bytes) {
  if (donor_ == nullptr) return nullptr;
  std::optional<std::pair<size_t, size_t>> best;  // A gap's size and offset.
  // PyTorch finds its blocks by their addresses, and the arena itself is one.
  size_t begin = kBlockAlignment;
  const auto end_gap = [&](size_t end) {
    const std::pair gap(end - begin, begin);
    if (end >= begin + bytes && (!best || gap < *best)) best = gap;
  };
  for (const auto& [offset, part] : in_use_) {
    end_gap(offset);
    const size_t end = offset + part.bytes + kBlockAlignment - 1;
    begin = std::max(begin, end / kBlockAlignment * kBlockAlignment);
  }
  end_gap(donor_->bytes());
  if (!best) return nullptr;
  std::byte* const data = donor_->data() + best->second;
  Hold(data, bytes);
  return data;
}

size_t Donation::OffsetOf(const void* data) const {
  return reinterpret_cast<uintptr_t>(data) -
         reinterpret_cast<uintptr_t>(donor_->data());
}

}  // namespace gemops::adapter
