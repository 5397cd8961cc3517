// A node that calls an op through PyTorch's dispatcher, or on gemops directly.

#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/jit_type.h>
#include <c10/core/Event.h>

#include <algorithm>
#include <optional>

#include "all_overloads.h"
#include "runner.h"
#include "streams.h"
#include "tensors.h"

namespace gemops::adapter {
namespace {

// What one of a schema's arguments is given: a constant, a slot, or a list.
class Argument {
 public:
  Argument(const c10::IValue& description, const c10::TypePtr& type)
      : type_(type) {
    if (const auto* optional = type->castRaw<c10::OptionalType>()) {
      type_ = optional->getElementType();
      is_optional_ = true;
    }
    const c10::IValue& content = FieldsOf(description)[1];
    const std::string_view form = FieldsOf(description)[0].toStringView();
    form_ = form == "constant" ? kConstant : form == "slot" ? kSlot : kList;
    if (form_ == kConstant) constant_ = Converted(content);
    if (form_ == kSlot) slot_ = content.toInt();
    if (form_ != kList) return;
    type_ = type_->expectRef<c10::ListType>().getElementType();
    for (const c10::IValue& each : FieldsOf(content)) {
      elements_.emplace_back(each, type_);
    }
    const auto is_constant = [](const Argument& a) {
      return a.form_ == kConstant;
    };
    if (!std::ranges::all_of(elements_, is_constant)) return;
    constant_ = Read({});
    form_ = kConstant;
  }

  c10::IValue Read(const Slots& slots) const {
    if (form_ != kList) {
      return form_ == kSlot ? Converted(slots[slot_]) : constant_;
    }
    c10::impl::GenericList list(type_);
    list.reserve(elements_.size());
    for (const Argument& element : elements_) {
      list.push_back(element.Read(slots));
    }
    return list;
  }

 private:
  enum Form { kConstant, kSlot, kList };

  // Converts a value to the schema's type, as PyTorch's Python bindings do.
  c10::IValue Converted(const c10::IValue& value) const {
    if (value.isNone() && !is_optional_ &&
        type_->kind() == c10::TensorType::Kind) {
      return at::Tensor();
    }
    if (!value.isScalar()) return value;
    switch (type_->kind()) {
      case c10::TensorType::Kind:
        return at::native::wrapped_scalar_tensor(value.toScalar());
      case c10::FloatType::Kind:
        return value.toScalar().toDouble();
      case c10::IntType::Kind:
        return value.toScalar().toLong();
      case c10::BoolType::Kind:
        return value.toScalar().toBool();
      default:
        return value;
    }
  }

  c10::TypePtr type_;
  bool is_optional_ = false;
  Form form_;
  c10::IValue constant_;
  int64_t slot_ = 0;
  std::vector<Argument> elements_;
};

// Memory-efficient attention returns the seed and offset of its dropout on the
// GPU in a capture, and otherwise on the CPU. Its backward reads them from the
// same place, by its own circumstances. Since only one of the two passes may be
// replayed, this moves them to where the backward will look.
void MoveAttentionSeeds(const c10::FunctionSchema& schema, c10::Stack& stack) {
  const auto argument = [&](const char* name) -> c10::IValue& {
    return stack[schema.argumentIndexWithName(name).value()];
  };
  const c10::Device gpu = argument("query").toTensor().device();
  if (!gpu.is_cuda() || argument("dropout_p").toDouble() == 0) return;
  const gemops_stream* stream = CurrentStream(gpu);
  if (stream == nullptr) return;
  const bool is_capturing = gemops_stream_is_capturing(stream);
  for (const char* name : {"philox_seed", "philox_offset"}) {
    const at::Tensor seed = argument(name).toTensor();
    if (is_capturing && seed.is_cpu()) {
      argument(name) =
          seed.new_full({}, seed.item(), seed.options().device(gpu));
    } else if (!is_capturing && seed.is_cuda()) {
      // Unlike a plain copy, this is allowed under
      // set_sync_debug_mode("error").
      argument(name) =
          seed.to(seed.options().device(c10::kCPU), /*non_blocking=*/true);
      c10::Event copied(c10::kCUDA);
      copied.record(c10::impl::getDeviceGuardImpl(c10::kCUDA)->getStream(gpu));
      copied.synchronize();
    }
  }
}

constexpr int64_t kUnitStride = 1;
constexpr std::string_view kProducts[] = {"aten::mm", "aten::addmm",
                                          "aten::bmm"};

bool ArePlain(const c10::Stack& arguments) {
  return std::ranges::all_of(arguments, [](const c10::IValue& each) {
    return !each.isTensor() || IsPlain(each.toTensor().key_set());
  });
}

class OpNode final : public Node {
 public:
  explicit OpNode(Fields fields)
      : op_(c10::Dispatcher::singleton().findSchemaOrThrow(
            fields[0].toStringRef().c_str(), fields[1].toStringRef().c_str())),
        is_reshape_(op_.operator_name().name == "aten::reshape"),
        reads_attention_seeds_(op_.operator_name().name.ends_with(
            "_efficient_attention_backward")),
        is_inner_(fields[5].toBool()),
        results_(IntsOf(fields[3])) {
    for (const c10::IValue& each : FieldsOf(fields[2])) {
      arguments_.emplace_back(
          each, op_.schema().arguments().at(arguments_.size()).type());
    }
    if (is_inner_ &&
        std::ranges::count(kProducts, c10::toString(op_.operator_name()))) {
      into_ = c10::Dispatcher::singleton().findSchema(
          {op_.operator_name().name, "out"});
    }
    if (fields[4].toBool()) {
      ours_ = FindOverload(c10::toString(op_.operator_name()));
    }
  }

  void Run(Slots& slots) const override {
    c10::Stack stack;
    stack.reserve(std::max(arguments_.size(), results_.size()));
    for (const Argument& argument : arguments_) {
      stack.push_back(argument.Read(slots));
    }
    if (reads_attention_seeds_) MoveAttentionSeeds(op_.schema(), stack);
    if (is_reshape_) {
      // Eager expands reshape into a view or a copy before autograd. A graph
      // runs below autograd, where a dispatch mode would get the reshape
      // itself, and give a view whose version does not follow its base's.
      op_.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd,
                                  stack);
    } else if (ours_ == nullptr ||
               !ours_->ServeBoxed(op_.schema(), stack, is_inner_)) {
      CallPyTorch(stack);
    }
    for (size_t i = 0; i < results_.size(); ++i) {
      slots[results_[i]] = std::move(stack[i]);
    }
  }

 private:
  void CallPyTorch(c10::Stack& stack) const {
    if (!into_ || !DispatchesPlainly() || !ArePlain(stack)) {
      return op_.callBoxed(stack);
    }
    // The op sizes this empty tensor, whose storage brings the allocator.
    stack.emplace_back(
        at::Tensor(Empty({0}, &kUnitStride, stack[0].toTensor().scalar_type(),
                         c10::kCPU, /*is_inner=*/true)));
    into_->callBoxed(stack);
  }

  const c10::OperatorHandle op_;
  const bool is_reshape_;
  const bool reads_attention_seeds_;
  const bool is_inner_;
  // For a product of matrices that gives an inner tensor, its form with `out`.
  std::optional<c10::OperatorHandle> into_;
  Overload* ours_ = nullptr;
  std::vector<Argument> arguments_;
  const std::vector<int64_t> results_;
};

}  // namespace

std::unique_ptr<Node> MakeOpNode(Fields fields) {
  return std::make_unique<OpNode>(fields);
}

}  // namespace gemops::adapter
