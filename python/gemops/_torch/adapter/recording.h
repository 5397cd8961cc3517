// Some entries of a graph as a CUDA graph, and how tensors get into and out of
// its arena.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RECORDING_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RECORDING_H_

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "arena.h"
#include "cuda_graph.h"
#include "donation.h"
#include "runner.h"

namespace gemops::adapter {

// Consecutive entries, and the slots through which they meet the others.
struct Stretch {
  explicit Stretch(Entries entries);

  const Entries entries;
  std::vector<int64_t> inputs;
  std::vector<int64_t> outputs;
  // The inputs that no later entry reads.
  std::vector<int64_t> spent;
};

// Where a CUDA graph finds one of its inputs.
enum class Placement : uint8_t {
  kNone,     // The input is a number, or has no elements on the GPU.
  kInPlace,  // At the address that it had when the graph was recorded.
  kCopied,   // In the arena, to which each replay copies it.
};

// The largest power of two, up to 256, that divides a tensor's address.
// Libraries choose their kernels by it.
size_t AlignmentOf(const at::Tensor& tensor);

class Recording {
 public:
  // Call it during a capture, in which tensors are allocated from the arena at
  // `arena` and from `donation`. It queues the entries on stand-ins for the
  // inputs in `slots`, and releases to the donation those that it has read.
  // `saved_only` says for each slot whether its tensor may stay in the arena.
  // If an entry throws, `running` is that entry.
  Recording(const Stretch& stretch, const Slots& slots,
            c10::ArrayRef<Placement> placements,
            const std::vector<bool>& saved_only, std::byte* arena,
            size_t arena_bytes, Donation& donation, const Entry*& running);

  // Has the effect on `slots` of running the entries, given inputs of the same
  // layouts and placements and arenas at the same addresses. `launch` queues
  // the CUDA graph. Unless `lends`, no output stays in the arena.
  void Replay(const Stretch& stretch, Slots& slots, Arena& arena, bool lends,
              c10::function_ref<void()> launch) const;

 private:
  class Builder;

  struct CopiedInput {
    int64_t slot;
    std::byte* copy;
    size_t bytes;
  };

  // A storage in an arena that some output uses.
  struct Buffer {
    std::byte* data;
    size_t bytes;
    bool is_saved_only;
  };

  // How to make one of the values that the outputs are, or are views of.
  struct Value {
    enum Kind : uint8_t {
      kConstant,
      kInput,     // The input in slot `source`.
      kOnBuffer,  // The first tensor on buffer number `source`.
      kAlias,     // A tensor on the storage of value number `source`.
      kView,      // The same, which autograd knows as a view.
    };

    Kind kind;
    int64_t source = 0;
    c10::IValue constant = {};
    at::ScalarType dtype = {};
    c10::DimVector sizes = {};
    c10::DimVector strides = {};
    // From the start of the buffer, or from the source's first element.
    int64_t byte_offset = 0;
  };

  static c10::IValue Make(const Value& value, const Slots& slots,
                          const std::vector<c10::Storage>& storages,
                          const Slots& earlier);

  std::vector<CopiedInput> copied_inputs_;
  // The slots of the inputs whose version the entries raise.
  std::vector<int64_t> versioned_inputs_;
  std::vector<Buffer> buffers_;
  std::vector<Value> values_;
  std::vector<size_t> output_values_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RECORDING_H_
