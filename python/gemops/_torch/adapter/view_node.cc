// A node that takes a view without PyTorch's dispatcher. It remembers what its
// op made of the latest layout, and so needs no rules of its own.

#include <c10/util/SmallVector.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "runner.h"
#include "tensors.h"

namespace gemops::adapter {
namespace {

// Appends the slots in the description of an argument, or of a list of them.
void FindSlots(const c10::IValue& argument, std::vector<int64_t>& slots) {
  const std::string_view form = FieldsOf(argument)[0].toStringView();
  const c10::IValue& content = FieldsOf(argument)[1];
  if (form == "slot") slots.push_back(content.toInt());
  if (form != "list") return;
  for (const c10::IValue& each : FieldsOf(content)) FindSlots(each, slots);
}

class ViewNode final : public Node {
 public:
  explicit ViewNode(Fields fields)
      : op_(MakeOpNode(fields)), result_(IntsOf(fields[3]).at(0)) {
    for (const c10::IValue& each : FieldsOf(fields[2])) FindSlots(each, ints_);
    base_ = ints_.at(0);
    ints_.erase(ints_.begin());
  }

  void Run(Slots& slots) const override {
    Key key;
    // A thread that finds the node in use does not wait for it.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !FillIn(key, slots)) return op_->Run(slots);
    if (key != key_ && !Learn(std::move(key), slots)) return;
    const at::Tensor& base = slots[base_].toTensor();
    slots[result_] = AliasOf(base, base.scalar_type(), sizes_, strides_,
                             base.storage_offset() + offset_);
  }

 private:
  using Key = c10::SmallVector<int64_t, 16>;

  // Runs the op. Returns whether its result shows how to take such a view.
  bool Learn(Key key, Slots& slots) const {
    op_->Run(slots);
    const at::Tensor& base = slots[base_].toTensor();
    const at::Tensor& view = slots[result_].toTensor();
    // A reshape may have copied, and an empty view may have any offset.
    if (!view.is_alias_of(base) || view.numel() == 0) return false;
    key_ = std::move(key);
    sizes_ = view.sizes();
    strides_ = view.strides();
    offset_ = view.storage_offset() - base.storage_offset();
    return true;
  }

  // Gathers all that the view depends on. False if only the op can take it.
  bool FillIn(Key& key, const Slots& slots) const {
    if (!slots[base_].isTensor() || !DispatchesPlainly()) return false;
    const at::Tensor& base = slots[base_].toTensor();
    if (!IsPlain(base.key_set())) return false;
    key.push_back(base.dim());
    key.append(base.sizes().begin(), base.sizes().end());
    key.append(base.strides().begin(), base.strides().end());
    for (const int64_t slot : ints_) {
      if (!slots[slot].isInt()) return false;
      key.push_back(slots[slot].toInt());
    }
    return true;
  }

  const std::unique_ptr<Node> op_;
  const int64_t result_;
  int64_t base_;
  std::vector<int64_t> ints_;

  mutable std::mutex mutex_;
  mutable Key key_;
  mutable c10::DimVector sizes_;
  mutable c10::DimVector strides_;
  mutable int64_t offset_ = 0;  // From the base's.
};

}  // namespace

std::unique_ptr<Node> MakeViewNode(Fields fields) {
  return std::make_unique<ViewNode>(fields);
}

}  // namespace gemops::adapter
