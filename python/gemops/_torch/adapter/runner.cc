#include "runner.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gemops/fuse/kernel/liveness.h"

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
  if (kind == "view") return MakeViewNode(fields);
  if (kind == "fused") return MakeFusedNode(fields);
  TORCH_CHECK(kind == "getitem", "gemops: there is no kind of node ", kind);
  return std::make_unique<GetItemNode>(fields);
}

}  // namespace

Block::Block(const c10::IValue& description) {
  // A block may use a few of a large graph's slots, so they are renumbered.
  std::vector<int64_t> slots;
  std::unordered_map<int64_t, int> numbers;
  const auto number = [&](int64_t slot) {
    const auto [found, is_new] = numbers.try_emplace(slot, slots.size());
    if (is_new) slots.push_back(slot);
    return found->second;
  };
  std::vector<std::vector<int>> uses;
  for (const c10::IValue& each : FieldsOf(FieldsOf(description)[0])) {
    const Fields given = FieldsOf(each);
    entries_.push_back({MakeNode(given[0].toStringView(), FieldsOf(given[1])),
                        IntsOf(given[2]), IntsOf(given[3]), given[4].toBool(),
                        given[5].toBool(), IntsOf(given[6]),
                        given[7].toStringRef(), given[8].toInt()});
    const auto add = std::back_inserter(uses.emplace_back());
    std::ranges::transform(entries_.back().reads, add, number);
    std::ranges::transform(entries_.back().writes, add, number);
  }
  // A write counts as a read too, so that an unused result is freed at once.
  const auto used_by = [&](int entry) -> const auto& { return uses[entry]; };
  std::vector<fuse::Lifetime> lifetimes =
      fuse::FindLifetimes(slots.size(), uses.size(), used_by, used_by);
  for (const int64_t kept : IntsOf(FieldsOf(description)[1])) {
    if (!numbers.contains(kept)) continue;
    lifetimes[numbers[kept]].last_read = fuse::Lifetime::kNever;
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    if (lifetimes[i].last_read == fuse::Lifetime::kNever) continue;
    entries_[lifetimes[i].last_read].last_uses.push_back(slots[i]);
  }
}

}  // namespace gemops::adapter
