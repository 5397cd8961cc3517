#include "gemops/fuse/invoke.h"

#include <array>
#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace gemops::fuse {
namespace {

template <class T>
const T* AsNumber(const Value& value) {
  const auto* number = value.As<Scalar>();
  return number != nullptr && number->dtype() == DTypeOf<T>()
             ? static_cast<const T*>(number->data())
             : nullptr;
}

// Makes Arguments, and keeps what they refer to.
class Converter {
 public:
  explicit Converter(absl::FunctionRef<View(const View&)> locate)
      : locate_(locate) {}

  std::optional<Argument> Convert(const Value& value, Parameter::Type type) {
    using enum Parameter::Type;
    const auto* view = value.As<View>();
    const auto* number = value.As<Scalar>();
    const bool takes_either = type == kOperand || type == kCondition;
    if (view != nullptr && (takes_either || type == kTensor)) {
      return Operand(views_.emplace_back(1, locate_(*view)).front());
    }
    if (number != nullptr && (takes_either || type == kNumber)) {
      return Operand(*number);
    }
    if (type == kTensors) return ConvertList(value);
    if (type == kDims || (type == kInt && number != nullptr)) {
      const std::optional<Dims> dims = AsDims(value);
      if (dims) return DimSpan(dims_.emplace_back(*dims));
    }
    if (type == kFlag && AsNumber<bool>(value)) return *AsNumber<bool>(value);
    if (type == kDType && value.As<DType>()) return *value.As<DType>();
    if (type == kWord && value.As<std::string>()) {
      return std::string_view(*value.As<std::string>());
    }
    return std::nullopt;
  }

 private:
  std::optional<Argument> ConvertList(const Value& value) {
    const auto* list = value.As<std::vector<Value>>();
    if (list == nullptr) return std::nullopt;
    std::vector<View>& views = views_.emplace_back();
    for (const Value& each : *list) {
      if (each.As<View>() == nullptr) return std::nullopt;
      views.push_back(locate_(*each.As<View>()));
    }
    return ViewList(views);
  }

  absl::FunctionRef<View(const View&)> locate_;
  std::list<std::vector<View>> views_;
  std::list<Dims> dims_;
};

}  // namespace

std::optional<Dims> AsDims(const Value& value) {
  const auto* list = value.As<std::vector<Value>>();
  Dims dims;
  for (const Value& each :
       list ? absl::MakeConstSpan(*list) : absl::MakeConstSpan(&value, 1)) {
    const auto* dim = AsNumber<int64_t>(each);
    if (dim == nullptr) return std::nullopt;
    dims.push_back(*dim);
  }
  return dims;
}

absl::Status Invoke(const Op& op, const Stream& stream,
                    absl::Span<const Value> arguments,
                    absl::FunctionRef<View(const View&)> locate,
                    const Output* outputs) {
  if (arguments.size() > op.parameter_count) {
    return absl::InvalidArgumentError(
        absl::StrCat(op.name, ": it takes ", op.parameter_count,
                     " arguments, not ", arguments.size()));
  }
  Converter converter(locate);
  std::array<Argument, kMaxArguments> converted;
  for (size_t i = 0; i < op.parameter_count; ++i) {
    const Parameter& parameter = op.parameters()[i];
    const bool is_given = i < arguments.size() && arguments[i].index() != 0;
    if (!is_given && parameter.has_default) continue;
    const std::optional<Argument> argument =
        is_given ? converter.Convert(arguments[i], parameter.type)
                 : std::nullopt;
    if (!argument) {
      return absl::InvalidArgumentError(
          absl::StrCat(op.name, ": ", parameter.name,
                       is_given ? " is of the wrong type" : " is missing"));
    }
    converted[i] = *argument;
  }
  return op.run(stream, converted.data(), outputs);
}

}  // namespace gemops::fuse
