#include "runner.h"

#include <cstdint>
#include <memory>
#include <string_view>

namespace gemops::adapter {
namespace {

// Takes one tensor out of the list that an op returned. Its fields are
//   (the list's slot, the index, the result's slot)
class GetItemNode final : public Node {
 public:
  explicit GetItemNode(Fields fields)
      : list_(fields[0].toInt()),
        index_(fields[1].toInt()),
        result_(fields[2].toInt()) {}

  void Run(Slots& slots) const override {
    const c10::ArrayRef<c10::IValue> list = slots[list_].toListRef();
    slots[result_] = list.at(index_ < 0 ? index_ + list.size() : index_);
  }

 private:
  const int64_t list_;
  const int64_t index_;
  const int64_t result_;
};

std::unique_ptr<Node> MakeNode(std::string_view kind, Fields fields) {
  if (kind == "op") return MakeOpNode(fields);
  if (kind == "fused") return MakeFusedNode(fields);
  TORCH_CHECK(kind == "getitem", "gemops: there is no kind of node ", kind);
  return std::make_unique<GetItemNode>(fields);
}

}  // namespace

Block::Block(const c10::IValue& description) {
  for (const c10::IValue& each : FieldsOf(description)) {
    const Fields entry = FieldsOf(each);
    entries_.push_back({MakeNode(entry[0].toStringView(), FieldsOf(entry[1])),
                        IntsOf(entry[2])});
  }
}

void Block::Run(Slots& slots) const {
  for (const Entry& entry : entries_) {
    entry.node->Run(slots);
    for (const int64_t slot : entry.last_uses) slots[slot] = c10::IValue();
  }
}

}  // namespace gemops::adapter
