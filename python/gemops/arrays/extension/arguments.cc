#include "python/gemops/arrays/extension/arguments.h"

#include <bit>
#include <string>

#include "python/gemops/arrays/extension/interpreter.h"
#include "python/gemops/arrays/extension/library.h"

namespace gemops::native {
namespace {

[[noreturn]] void Refuse(const Parameter& parameter, nb::handle value,
                         const char* wanted) {
  nb::raise_type_error("%s must be %s, and this %s is not",
                       parameter.name.c_str(), wanted,
                       nb::inst_name(value).c_str());
}

int64_t IntOf(nb::handle value) {
  const int64_t number =
      HangIfThreadEnds([&] { return PyLong_AsLongLong(value.ptr()); });
  if (number == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return number;
}

std::string WordOf(nb::handle value) {
  static constinit PythonFunction word_of("gemops.arrays._symbol", "word_of");
  const nb::object word =
      nb::isinstance<nb::str>(value) ? nb::borrow(value) : word_of(value);
  const std::string text = nb::cast<const char*>(word);
  return text.substr(text.rfind('.') + 1);
}

// `source` is a DLPack capsule, or an array that nanobind may read directly.
// Returns false if it is neither, or is read-only and would be written.
bool TryImport(nb::handle source, bool is_written, nb::ndarray<nb::ro>& array) {
  if (!is_written) return nb::try_cast(source, array, /*convert=*/false);
  nb::ndarray<> writable;
  if (!nb::try_cast(source, writable, /*convert=*/false)) return false;
  array = nb::ndarray<nb::ro>(writable);
  return true;
}

}  // namespace

bool IsNumber(nb::handle value) {
  return nb::isinstance<nb::int_>(value) || LibraryOf(value).is_scalar ||
         nb::isinstance<nb::float_>(value);
}

void Arguments::Add(const Parameter& parameter, nb::handle value) {
  args_.push_back(value && !value.is_none() ? Convert(parameter, value)
                                            : gemops_default());
}

void Arguments::AddOutput(nb::handle value) {
  outputs_.push_back(
      Import({"out", Parameter::kArray, /*is_written=*/true}, value));
}

gemops_arg Arguments::Convert(const Parameter& parameter, nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return gemops_bool(value.is(Py_True));
  if (nb::isinstance<nb::int_>(value)) return gemops_int(IntOf(value));
  // NumPy's float64 is also a float, but it can stand for a 0-dim array.
  if (nb::isinstance<nb::float_>(value) &&
      (parameter.type != Parameter::kArray || !LibraryOf(value).is_scalar)) {
    return gemops_real(nb::cast<double>(value));
  }
  switch (parameter.type) {
    case Parameter::kOperand:
      if (LibraryOf(value).is_scalar) break;
      [[fallthrough]];
    case Parameter::kArray:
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
  const nb::object number = CallPython(LibraryOf(value).to_number, value);
  if (number.is_none()) Refuse(parameter, value, "a number");
  return Convert(parameter, number);
}

DLTensor Arguments::Import(const Parameter& parameter, nb::handle value) {
  const Library& library = LibraryOf(value);
  const bool is_written = parameter.is_written;
  nb::ndarray<nb::ro>& array = arrays_.emplace_back();
  // Only plain NumPy arrays go straight to nanobind. For others it would run
  // Python code where a thread cannot end, and get around a refusal to export.
  if (!library.is_plain_numpy || !TryImport(value, is_written, array)) {
    const nb::object capsule =
        CallPython(library.to_capsule, value, nb::bool_(is_written));
    if (capsule.is_none() || !TryImport(capsule, is_written, array)) {
      Refuse(parameter, value,
             is_written ? "a writable DLPack array" : "a DLPack array");
    }
  }
  const auto type = static_cast<DLDeviceType>(array.device_type());
  const DLDevice device = {type == kDLCUDAManaged ? kDLCUDA : type,
                           array.device_id()};
  const bool is_on_gpu = device.device_type == kDLCUDA;
  if (is_on_gpu) gpu_arrays_.push_back(nb::make_tuple(library.object, value));
  if (library_ == nullptr || (device.device_type == device_.device_type
                                  ? library_->gives_way && !library.gives_way
                                  : is_on_gpu)) {
    library_ = &library;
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
