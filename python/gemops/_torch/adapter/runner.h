// The graph runner: it interprets a list of calls of PyTorch's ops and of fused
// functions, whose values live in numbered slots. backend/encode.py describes
// each graph as nested tuples, in the forms that are given below.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RUNNER_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RUNNER_H_

#include <ATen/core/ivalue.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace gemops::adapter {

using Slots = std::vector<c10::IValue>;
// The elements of a tuple in a description.
using Fields = c10::ArrayRef<c10::IValue>;

// One call, which reads some slots and writes others.
class Node {
 public:
  virtual ~Node() = default;
  virtual void Run(Slots& slots) const = 0;
};

// A node of a block, and what it does with the slots. It is described as
//   (kind, the node's fields, reads, writes, is_view, draws, in_place,
//   obstacle, calls)
// where the kind is "op", "view", "fused" or "getitem".
struct Entry {
  std::unique_ptr<Node> node;
  std::vector<int64_t> reads;
  std::vector<int64_t> writes;
  // Whether its results share the memory of the first slot that it reads.
  bool is_view;
  // Whether it draws random numbers.
  bool draws;
  // The operands for which a copy cannot stand in, such as the written ones.
  std::vector<int64_t> in_place;
  // Why a CUDA graph cannot hold it; empty if one can.
  std::string obstacle;
  // How many calls it is worth, in the host's time: none for a view, and
  // several for a fused function that has matrix products.
  int64_t calls;
  // The slots that no later entry reads.
  std::vector<int64_t> last_uses = {};

  void FreeLastUses(Slots& slots) const {
    for (const int64_t slot : last_uses) slots[slot] = c10::IValue();
  }
  void Run(Slots& slots) const {
    node->Run(slots);
    FreeLastUses(slots);
  }
};

using Entries = c10::ArrayRef<Entry>;

// Entries that run in order. It is described as (entries, the slots to keep),
// and frees every other slot that it uses after the last use.
class Block {
 public:
  explicit Block(const c10::IValue& description);

  Entries entries() const { return entries_; }
  void Run(Slots& slots) const {
    for (const Entry& entry : entries_) entry.Run(slots);
  }

 private:
  std::vector<Entry> entries_;
};

// An "op" node has the fields
//   (name, overload, arguments, result slots, whether gemops may serve it,
//    whether its result is an inner tensor on the CPU)
// and each argument is ("constant", value), ("slot", index) or
// ("list", arguments).
std::unique_ptr<Node> MakeOpNode(Fields fields);

// A "view" node has the same fields. Its op must give a view that only the
// layout of its first argument and some ints decide. The result shares its
// base's version counter, but is not a view to autograd.
std::unique_ptr<Node> MakeViewNode(Fields fields);

// A "fused" node has the fields
//   (text, device, input slots, result slots, for each result the slot of the
//    tensor that it overwrites, or else -2 if it is an inner tensor and -1 if
//    not, a block of its ops, whether to explain, the line that heads its
//    passes in the explanation or "" to leave them out)
std::unique_ptr<Node> MakeFusedNode(Fields fields);

// Whether this thread's calls reach their kernels unseen: no dispatch mode,
// transform or tracer is active.
inline bool DispatchesPlainly() {
  const c10::DispatchKeySet added =
      c10::impl::tls_local_dispatch_key_set().included_;
  return c10::default_included_set.isSupersetOf(added);
}

inline Fields FieldsOf(const c10::IValue& tuple) {
  return tuple.toTupleRef().elements().asArrayRef();
}

inline std::vector<int64_t> IntsOf(const c10::IValue& tuple) {
  std::vector<int64_t> ints;
  for (const c10::IValue& each : FieldsOf(tuple)) ints.push_back(each.toInt());
  return ints;
}

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RUNNER_H_
