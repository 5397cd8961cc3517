// A compiled graph: calls of PyTorch's ops and of fused functions, over
// numbered slots. backend/encode.py describes it as nested tuples.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_GRAPH_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_GRAPH_H_

#include <ATen/core/ivalue.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace gemops::adapter {

using Slots = std::vector<c10::IValue>;

class Instruction {
 public:
  virtual ~Instruction() = default;
  virtual void Run(Slots& slots) const = 0;
};

// Instructions, each with the slots that it is the last to need.
class Block {
 public:
  explicit Block(const c10::IValue& description);
  void Run(Slots& slots) const;

 private:
  struct Entry {
    std::unique_ptr<Instruction> instruction;
    std::vector<int64_t> spent;
  };
  std::vector<Entry> entries_;
};

std::unique_ptr<Instruction> MakeOpCall(const c10::IValue& description);
std::unique_ptr<Instruction> MakeFusedCall(const c10::IValue& description);

inline c10::ArrayRef<c10::IValue> PartsOf(const c10::IValue& tuple) {
  return tuple.toTupleRef().elements().asArrayRef();
}

inline std::vector<int64_t> IntsOf(const c10::IValue& tuple) {
  std::vector<int64_t> ints;
  for (const c10::IValue& each : PartsOf(tuple)) ints.push_back(each.toInt());
  return ints;
}

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_GRAPH_H_
