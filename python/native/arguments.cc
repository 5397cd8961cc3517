#include "python/native/arguments.h"

#include <bit>
#include <string_view>

#include "python/native/library.h"

namespace gemops::native {
namespace {

[[noreturn]] void Refuse(const Parameter& parameter, nb::handle value,
                         const char* wanted) {
  nb::raise_type_error("%s must be %s, and this %s is not",
                       parameter.name.c_str(), wanted,
                       nb::inst_name(value).c_str());
}

int64_t IntOf(nb::handle value) {
  const int64_t number = PyLong_AsLongLong(value.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return number;
}

// "float32" for NumPy's, JAX's and PyTorch's, as for itself.
std::string WordOf(nb::handle value) {
  const nb::str text(nb::getattr(value, "__name__", value));
  const std::string_view word = text.c_str();
  return std::string(word.substr(word.rfind('.') + 1));
}

}  // namespace

void Arguments::Add(const Parameter& parameter, nb::handle value) {
  args_.push_back(value && !value.is_none() ? Convert(parameter, value)
                                            : gemops_default());
}

void Arguments::AddOutput(nb::handle value) {
  outputs_.push_back(
      Import({"out", Parameter::kOperand, /*is_written=*/true}, value));
}

gemops_arg Arguments::Convert(const Parameter& parameter, nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return gemops_bool(value.is(Py_True));
  if (nb::isinstance<nb::int_>(value)) return gemops_int(IntOf(value));
  if (nb::isinstance<nb::float_>(value)) {
    return gemops_real(nb::cast<double>(value));
  }
  switch (parameter.type) {
    case Parameter::kOperand:
      return gemops_tensor(&tensors_.emplace_back(Import(parameter, value)));
    case Parameter::kArrays: {
      if (!IsSequence(value)) Refuse(parameter, value, "a list of arrays");
      std::vector<DLTensor>& list = tensor_lists_.emplace_front();
      for (const nb::handle each : value)
        list.push_back(Import(parameter, each));
      return gemops_tensors(list.data(), std::ssize(list));
    }
    case Parameter::kWord:
      return gemops_word(words_.emplace_front(WordOf(value)).c_str());
    default:
      break;
  }
  if (parameter.type == Parameter::kInts && IsSequence(value)) {
    std::vector<int64_t>& list = int_lists_.emplace_front();
    for (const nb::handle each : value) list.push_back(IntOf(each));
    return gemops_ints(list.data(), std::ssize(list));
  }
  // Such as one of NumPy's scalars.
  if (nb::hasattr(value, "item")) {
    const nb::object item = value.attr("item")();
    if (!item.type().is(value.type())) return Convert(parameter, item);
  }
  Refuse(parameter, value, "a number");
}

DLTensor Arguments::Import(const Parameter& parameter, nb::handle value) {
  nb::ndarray<nb::ro>& array = arrays_.emplace_back();
  if (parameter.is_written) {
    nb::ndarray<> writable;
    if (!nb::try_cast(value, writable, /*convert=*/false) ||
        LibraryOf(value).is_immutable) {
      Refuse(parameter, value, "a writable DLPack array");
    }
    array = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(value, array, /*convert=*/false)) {
    Refuse(parameter, value, "a DLPack array");
  }
  const auto type = static_cast<DLDeviceType>(array.device_type());
  const DLDevice device = {type == kDLCUDAManaged ? kDLCUDA : type,
                           array.device_id()};
  // A bare DLPack object, such as arange's result, gives way to any other.
  if (!leader_ ||
      (device.device_type == device_.device_type
           ? !value.type().is(leader_.type()) && !nb::hasattr(leader_, "shape")
           : device.device_type == kDLCUDA)) {
    leader_ = value;
    device_ = device;
  }
  return {.data = const_cast<void*>(array.data()),
          .device = device,
          .ndim = static_cast<int32_t>(array.ndim()),
          .dtype = std::bit_cast<DLDataType>(array.dtype()),
          .shape = const_cast<int64_t*>(array.shape_ptr()),
          .strides = const_cast<int64_t*>(array.stride_ptr()),
          .byte_offset = 0};
}

}  // namespace gemops::native
