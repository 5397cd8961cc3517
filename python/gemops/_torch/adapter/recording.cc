#include "recording.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "streams.h"
#include "tensors.h"

namespace gemops::adapter {
namespace {

constexpr size_t kGreatestAlignment = 256;
constexpr size_t kWordBytes = sizeof(int64_t);

// Copies between places on the current GPU, which share their launches.
class CopyBatch {
 public:
  explicit CopyBatch(c10::Device gpu) : gpu_(gpu) {}

  void Add(void* to, const void* from, size_t bytes) {
    if (bytes == 0) return;
    if (batch_ == nullptr) {
      gemops_batch* created = nullptr;
      Check(gemops_batch_create(CurrentStream(gpu_), &created));
      batch_.reset(created);
    }
    const size_t width = size_t{1}
                         << std::countr_zero(reinterpret_cast<uintptr_t>(to) |
                                             reinterpret_cast<uintptr_t>(from) |
                                             bytes | kWordBytes);
    auto count = static_cast<int64_t>(bytes / width);
    int64_t stride = 1;
    const DLDataType dtype = {kDLInt, static_cast<uint8_t>(8 * width), 1};
    const DLTensor source = {const_cast<void*>(from),
                             ToDLDevice(gpu_),
                             1,
                             dtype,
                             &count,
                             &stride,
                             0};
    const gemops_arg argument = gemops_tensor(&source);
    const auto provide = [](void* data, size_t, DLTensor* out) {
      out->data = data;
      return 1;
    };
    const gemops_output_provider provider = {provide, to};
    Check(gemops_batch_add(batch_.get(), CopyOp(), &argument, 1, &provider));
  }

  void Run() {
    if (batch_ != nullptr) Check(gemops_batch_run(batch_.get()));
  }

 private:
  static void Check(gemops_status status) {
    TORCH_CHECK(status == GEMOPS_OK, "gemops: ", gemops_last_error());
  }

  static const gemops_function* CopyOp() {
    static const gemops_function* const kCopy = [] {
      gemops_function* found = nullptr;
      Check(gemops_find_op("copy", 1, &found));
      return found;
    }();
    return kCopy;
  }

  const c10::Device gpu_;
  std::unique_ptr<gemops_batch, void (*)(gemops_batch*)> batch_ = {
      nullptr, gemops_batch_destroy};
};

// A storage for memory that something else owns.
c10::Storage Borrow(const void* data, size_t bytes, c10::Device device) {
  return {c10::Storage::use_byte_size_t(), bytes,
          c10::DataPtr(const_cast<void*>(data), device)};
}

}  // namespace

Stretch::Stretch(Entries entries) : entries(entries) {
  std::unordered_set<int64_t> seen;
  std::unordered_set<int64_t> freed;
  for (const Entry& entry : entries) {
    for (const int64_t slot : entry.reads) {
      if (seen.insert(slot).second) inputs.push_back(slot);
    }
    for (const int64_t slot : entry.writes) {
      if (seen.insert(slot).second) outputs.push_back(slot);
    }
    freed.insert(entry.last_uses.begin(), entry.last_uses.end());
  }
  const auto is_freed = [&](int64_t slot) { return freed.contains(slot); };
  std::erase_if(outputs, is_freed);
  std::ranges::copy_if(inputs, std::back_inserter(spent), is_freed);
}

size_t AlignmentOf(const at::Tensor& tensor) {
  const auto address = reinterpret_cast<uintptr_t>(AddressOf(tensor));
  return size_t{1} << std::countr_zero(address | kGreatestAlignment);
}

// Each input has a stand-in with a storage and a version of its own. So the
// capture leaves the input as it was, and an output's storage tells which input
// it aliases, even if two inputs share memory in this call only.
class Recording::Builder {
 public:
  Builder(Recording& recording, std::byte* arena, size_t arena_bytes,
          Donation& donation)
      : recording_(recording),
        arena_(arena),
        arena_bytes_(arena_bytes),
        donation_(donation) {}

  // Call it for all inputs before anything is allocated.
  void HoldIfDonated(const c10::IValue& input) {
    if (!input.isTensor() || !IsDonated(input.toTensor())) return;
    const c10::Storage& storage = input.toTensor().storage();
    donation_.Hold(storage.data(), storage.nbytes());
  }

  // Gives back the donated inputs to which only their stand-ins still refer.
  void ReleaseUnused() {
    std::erase_if(donated_, [&](const at::Tensor* stand_in) {
      const c10::Storage& storage = stand_in->storage();
      if (stand_in->use_count() > 1 || !storage.unique()) return false;
      donation_.Release(storage.data());
      return true;
    });
  }

  c10::IValue StandInFor(int64_t slot, const c10::IValue& input,
                         Placement placement) {
    if (!input.isTensor() || !input.toTensor().defined()) return input;
    const at::Tensor& tensor = input.toTensor();
    const c10::InferenceMode like_the_input(tensor.is_inference());
    at::Tensor stand_in;
    if (tensor.is_cpu()) {
      // A copy from pinned memory would be captured with its address.
      stand_in = tensor.tensor_data().clone();
    } else if (placement == Placement::kCopied) {
      stand_in = RoomForCopy(slot, tensor);
    } else {
      const c10::Storage& storage = tensor.storage();
      stand_in =
          TensorOn(Borrow(storage.data(), storage.nbytes(), tensor.device()),
                   tensor.scalar_type(), tensor.sizes(), tensor.strides(),
                   tensor.storage_offset());
    }
    const auto added = stand_ins_.emplace(
        stand_in.storage().unsafeGetStorageImpl(), StandIn{slot, stand_in});
    if (IsDonated(tensor)) donated_.push_back(&added.first->second.tensor);
    return stand_in;
  }

  void FindVersionedInputs() {
    for (const auto& [storage, input] : stand_ins_) {
      if (input.tensor.is_inference() || input.tensor._version() == 0) continue;
      recording_.versioned_inputs_.push_back(input.slot);
    }
  }

  void AddOutput(const c10::IValue& output, bool is_saved_only) {
    if (!output.isTensor() || !output.toTensor().defined()) {
      TORCH_CHECK(output.isTensor() || output.isScalar() || output.isNone(),
                  "a result is neither a tensor nor a number");
      recording_.output_values_.push_back(
          Append({.kind = Value::kConstant, .constant = output}));
      return;
    }
    const at::Tensor& tensor = output.toTensor();
    recording_.output_values_.push_back(ValueOf(tensor));
    const auto first = firsts_.find(tensor.storage().unsafeGetStorageImpl());
    if (first == firsts_.end() || is_saved_only) return;
    const Value& value =
        recording_.values_[numbers_.at(first->second.unsafeGetTensorImpl())];
    recording_.buffers_[value.source].is_saved_only = false;
  }

 private:
  struct StandIn {
    int64_t slot;
    at::Tensor tensor;
  };

  bool IsDonated(const at::Tensor& tensor) const {
    return tensor.has_storage() && tensor.storage().nbytes() > 0 &&
           donation_.Contains(tensor.storage().data(), 1);
  }

  at::Tensor RoomForCopy(int64_t slot, const at::Tensor& tensor) {
    const size_t bytes = SpanOf(tensor);
    const size_t skipped = AlignmentOf(tensor) % kGreatestAlignment;
    const auto* data =
        static_cast<std::byte*>(
            copies_
                .emplace_back(
                    AllocatorOf(tensor.device())->allocate(skipped + bytes))
                .get()) +
        skipped;
    recording_.copied_inputs_.push_back({slot, InArena(data, bytes), bytes});
    return TensorOn(Borrow(data, bytes, tensor.device()), tensor.scalar_type(),
                    tensor.sizes(), tensor.strides(), 0);
  }

  // `data`, which must lie in the arena or in the donation.
  std::byte* InArena(const void* data, size_t bytes) const {
    if (bytes == 0) return arena_;
    const size_t offset =
        reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(arena_);
    TORCH_CHECK((offset <= arena_bytes_ && bytes <= arena_bytes_ - offset) ||
                    donation_.Contains(data, bytes),
                "a tensor does not come from PyTorch's caching allocator");
    return static_cast<std::byte*>(const_cast<void*>(data));
  }

  size_t Append(Value value) {
    recording_.values_.push_back(std::move(value));
    return recording_.values_.size() - 1;
  }

  // The number of the value that makes `tensor`, which is added if it is new.
  size_t ValueOf(const at::Tensor& tensor) {
    const auto known = numbers_.find(tensor.unsafeGetTensorImpl());
    if (known != numbers_.end()) return known->second;
    TORCH_CHECK(IsPlain(tensor.key_set()), "a result is not a plain tensor");
    Value value = {.kind = Value::kAlias,
                   .dtype = tensor.scalar_type(),
                   .sizes = c10::DimVector(tensor.sizes()),
                   .strides = c10::DimVector(tensor.strides()),
                   .byte_offset = ByteOffsetOf(tensor)};
    const auto derive_from = [&](const at::Tensor& source) {
      value.source = ValueOf(source);
      value.byte_offset -= ByteOffsetOf(source);
    };
    const c10::StorageImpl* storage = tensor.storage().unsafeGetStorageImpl();
    const auto input = stand_ins_.find(storage);
    if (tensor.is_view()) {
      const at::Tensor base(tensor._base());
      TORCH_CHECK(base.scalar_type() == tensor.scalar_type(),
                  "a result is a view with another dtype");
      value.kind = Value::kView;
      derive_from(base);
    } else if (input != stand_ins_.end() &&
               tensor.is_same(input->second.tensor)) {
      value = {Value::kInput, input->second.slot};
    } else if (input != stand_ins_.end()) {
      derive_from(input->second.tensor);
    } else if (firsts_.contains(storage)) {
      derive_from(firsts_.at(storage));
    } else {
      TORCH_CHECK(tensor.is_cuda(), "a result is not on the GPU");
      firsts_.emplace(storage, tensor);
      value.kind = Value::kOnBuffer;
      value.source = std::ssize(recording_.buffers_);
      const size_t bytes = storage->nbytes();
      recording_.buffers_.push_back(
          {InArena(storage->data(), bytes), bytes,
           /*is_saved_only=*/!donation_.Contains(storage->data(), bytes)});
    }
    return numbers_[tensor.unsafeGetTensorImpl()] = Append(std::move(value));
  }

  Recording& recording_;
  std::byte* const arena_;
  const size_t arena_bytes_;
  Donation& donation_;
  std::vector<const at::Tensor*> donated_;  // Among `stand_ins_`.
  std::vector<c10::DataPtr> copies_;
  std::unordered_map<const c10::StorageImpl*, StandIn> stand_ins_;
  // The first tensor that was met on each buffer.
  std::unordered_map<const c10::StorageImpl*, at::Tensor> firsts_;
  std::unordered_map<const c10::TensorImpl*, size_t> numbers_;
};

Recording::Recording(const Stretch& stretch, const Slots& slots,
                     c10::ArrayRef<Placement> placements,
                     const std::vector<bool>& saved_only, std::byte* arena,
                     size_t arena_bytes, Donation& donation,
                     const Entry*& running) {
  Builder builder(*this, arena, arena_bytes, donation);
  for (const int64_t slot : stretch.inputs) builder.HoldIfDonated(slots[slot]);
  Slots own(slots.size());
  for (size_t i = 0; i < stretch.inputs.size(); ++i) {
    const int64_t slot = stretch.inputs[i];
    own[slot] = builder.StandInFor(slot, slots[slot], placements[i]);
  }
  for (const Entry& entry : stretch.entries) {
    running = &entry;
    entry.Run(own);
    builder.ReleaseUnused();
  }
  running = nullptr;
  builder.FindVersionedInputs();
  for (const int64_t slot : stretch.outputs) {
    builder.AddOutput(own[slot], saved_only[slot]);
  }
}

c10::IValue Recording::Make(const Value& value, const Slots& slots,
                            const std::vector<c10::Storage>& storages,
                            const Slots& earlier) {
  if (value.kind == Value::kConstant) return value.constant;
  if (value.kind == Value::kInput) return slots[value.source];
  const auto itemsize = static_cast<int64_t>(c10::elementSize(value.dtype));
  if (value.kind == Value::kOnBuffer) {
    return TensorOn(storages[value.source], value.dtype, value.sizes,
                    value.strides, value.byte_offset / itemsize);
  }
  const at::Tensor& source = earlier[value.source].toTensor();
  const int64_t offset = (ByteOffsetOf(source) + value.byte_offset) / itemsize;
  return value.kind == Value::kView
             ? source.as_strided(value.sizes, value.strides, offset)
             : AliasOf(source, value.dtype, value.sizes, value.strides, offset);
}

void Recording::Replay(const Stretch& stretch, Slots& slots, Arena& arena,
                       bool lends, c10::function_ref<void()> launch) const {
  const c10::Device gpu = arena.device();
  CopyBatch copies_in(gpu);
  for (const auto& [slot, copy, bytes] : copied_inputs_) {
    copies_in.Add(copy, AddressOf(slots[slot].toTensor()), bytes);
  }
  copies_in.Run();
  launch();

  // The host makes the outputs while the GPU works.
  CopyBatch copies_out(gpu);
  std::vector<c10::Storage> storages;
  storages.reserve(buffers_.size());
  size_t saved_bytes = 0;
  for (const Buffer& each : buffers_) {
    saved_bytes += each.is_saved_only * each.bytes;
  }
  lends = lends && saved_bytes > 0 && arena.ReserveLoan(saved_bytes);
  for (const auto& [data, bytes, is_saved_only] : buffers_) {
    if (lends && is_saved_only) {
      storages.push_back(arena.Lend(data - arena.data(), bytes));
      continue;
    }
    // Whole words are copied. PyTorch rounds every allocation up by more.
    const size_t rounded = (bytes + kWordBytes - 1) / kWordBytes * kWordBytes;
    c10::DataPtr memory = AllocatorOf(gpu)->allocate(rounded);
    copies_out.Add(memory.get(), data, rounded);
    storages.emplace_back(c10::Storage::use_byte_size_t(), bytes,
                          std::move(memory), AllocatorOf(gpu),
                          /*resizable=*/true);
  }
  copies_out.Run();

  Slots values;
  values.reserve(values_.size());
  for (const Value& value : values_) {
    values.push_back(Make(value, slots, storages, values));
  }
  for (size_t i = 0; i < output_values_.size(); ++i) {
    slots[stretch.outputs[i]] = values[output_values_[i]];
  }
  for (const int64_t slot : versioned_inputs_) {
    slots[slot].unsafeToTensorImpl()->bump_version();
  }
  for (const int64_t slot : stretch.spent) slots[slot] = c10::IValue();
}

}  // namespace gemops::adapter
