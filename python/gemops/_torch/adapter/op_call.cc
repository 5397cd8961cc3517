// A call of any op that PyTorch has.

#include <ATen/ScalarOps.h>
#include <ATen/core/jit_type.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <algorithm>

#include "graph.h"
#include "ops.h"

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
    const c10::IValue& content = PartsOf(description)[1];
    form_ = static_cast<Form>(PartsOf(description)[0].toInt());
    if (form_ == kConstant) constant_ = Converted(content);
    if (form_ == kSlot) slot_ = content.toInt();
    if (form_ != kList) return;
    type_ = type_->expectRef<c10::ListType>().getElementType();
    for (const c10::IValue& each : PartsOf(content))
      elements_.emplace_back(each, type_);
    const auto is_constant = [](const Argument& a) {
      return a.form_ == kConstant;
    };
    if (!std::ranges::all_of(elements_, is_constant)) return;
    constant_ = Read({});
    form_ = kConstant;
  }

  c10::IValue Read(const Slots& slots) const {
    if (form_ != kList)
      return form_ == kSlot ? Converted(slots[slot_]) : constant_;
    c10::impl::GenericList list(type_);
    list.reserve(elements_.size());
    for (const Argument& element : elements_)
      list.push_back(element.Read(slots));
    return list;
  }

 private:
  enum Form { kConstant, kSlot, kList };

  // As Python's bindings would.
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

// Eager expands reshape into a view or a copy before autograd. A graph runs
// below autograd, where a dispatch mode would get the reshape itself, and give
// a view whose version does not follow its base's.
torch::jit::Operation OperationOf(const torch::jit::Operator& op) {
  return op.schema().name() == "aten::reshape"
             ? op.getOperationForDispatchKey(
                   c10::DispatchKey::CompositeImplicitAutograd)
             : op.getOperation();
}

// (name, overload, arguments, the results' slots, whether gemops may serve it)
class OpCall final : public Instruction {
 public:
  explicit OpCall(c10::ArrayRef<c10::IValue> parts)
      : results_(IntsOf(parts[3])) {
    const c10::OperatorName name(parts[0].toStringRef(),
                                 parts[1].toStringRef());
    op_ = torch::jit::findOperatorFor(name);
    TORCH_CHECK(op_ != nullptr, "gemops: PyTorch has no op ", name);
    operation_ = OperationOf(*op_);
    for (const c10::IValue& each : PartsOf(parts[2])) {
      arguments_.emplace_back(
          each, op_->schema().arguments().at(arguments_.size()).type());
    }
    const auto ours =
        std::ranges::find(Overloads(), c10::toString(name), &Overload::name);
    if (parts[4].toBool() && ours != Overloads().end()) ours_ = *ours;
  }

  void Run(Slots& slots) const override {
    torch::jit::Stack stack;
    stack.reserve(std::max(arguments_.size(), results_.size()));
    for (const Argument& argument : arguments_)
      stack.push_back(argument.Read(slots));
    if (ours_ == nullptr || !ours_->ServeBoxed(op_->schema(), stack))
      operation_(stack);
    for (size_t i = 0; i < results_.size(); ++i) {
      slots[results_[i]] = std::move(stack[i]);
    }
  }

 private:
  std::shared_ptr<torch::jit::Operator> op_;
  mutable torch::jit::Operation operation_ = nullptr;
  Overload* ours_ = nullptr;
  std::vector<Argument> arguments_;
  std::vector<int64_t> results_;
};

}  // namespace

std::unique_ptr<Instruction> MakeOpCall(const c10::IValue& description) {
  return std::make_unique<OpCall>(PartsOf(description));
}

}  // namespace gemops::adapter
