// The graph runner: it interprets a list of calls of PyTorch's ops and of fused
// functions, whose values live in numbered slots. backend/encode.py describes
// each graph as nested tuples, in the forms that are given below.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RUNNER_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RUNNER_H_

#include <ATen/core/ivalue.h>

#include <cstdint>
#include <memory>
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

// Nodes that run in order. Each is described as
//   (kind, fields, the slots to free after it)
// where the kind is "op", "fused" or "getitem".
class Block {
 public:
  explicit Block(const c10::IValue& description);
  void Run(Slots& slots) const;

 private:
  struct Entry {
    std::unique_ptr<Node> node;
    std::vector<int64_t> last_uses;
  };
  std::vector<Entry> entries_;
};

// An "op" node has the fields
//   (name, overload, arguments, result slots, whether gemops may serve it)
// and each argument is ("constant", value), ("slot", index) or
// ("list", arguments).
std::unique_ptr<Node> MakeOpNode(Fields fields);

// A "fused" node has the fields
//   (text, device, input slots, result slots, for each result the slot of the
//    tensor that it overwrites or -1, a block of its ops, whether to explain)
std::unique_ptr<Node> MakeFusedNode(Fields fields);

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
