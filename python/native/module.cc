// The C API's functions, called on any DLPack array. gemops.arrays wraps this.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gemops/c_api.h"
#include "python/native/arguments.h"
#include "python/native/library.h"

namespace gemops::native {
namespace {

PyObject* ExceptionFor(gemops_status status) {
  switch (status) {
    case GEMOPS_INVALID_ARGUMENT:
      return PyExc_ValueError;
    case GEMOPS_OUT_OF_RANGE:
      return PyExc_IndexError;
    case GEMOPS_OUT_OF_MEMORY:
      return PyExc_MemoryError;
    case GEMOPS_UNIMPLEMENTED:
      return PyExc_NotImplementedError;
    default:
      return PyExc_RuntimeError;
  }
}

[[noreturn]] void Raise(PyObject* exception, const char* message) {
  PyErr_Format(exception, "%s", message);
  nb::raise_python_error();
}

void RaiseUnlessOk(gemops_status status) {
  if (status != GEMOPS_OK) Raise(ExceptionFor(status), gemops_last_error());
}

// It lasts as long as the process, since a CUDA graph may.
uintptr_t OpenStream(int32_t device, uintptr_t native_stream) {
  gemops_stream* stream = nullptr;
  RaiseUnlessOk(gemops_stream_create(
      device, reinterpret_cast<void*>(native_stream), &stream));
  return reinterpret_cast<uintptr_t>(stream);
}

void Free(void* tensor) noexcept {
  auto* managed = static_cast<DLManagedTensorVersioned*>(tensor);
  managed->deleter(managed);
}

using NewTensor = std::unique_ptr<DLManagedTensorVersioned, decltype(&Free)>;

nb::object Export(NewTensor managed, const Library& library) {
  if (managed == nullptr) return nb::none();
  const DLTensor& tensor = managed->dl_tensor;
  if (tensor.dtype.code > kDLFloat && tensor.dtype.code != kDLBool &&
      !library.has_ml_floats) {
    Raise(PyExc_NotImplementedError, "NumPy has no dtype for this result");
  }
  const nb::capsule owner(managed.release(), Free);
  return library.adopt(nb::ndarray<nb::array_api>(
      tensor.data, tensor.ndim, reinterpret_cast<const size_t*>(tensor.shape),
      owner, tensor.strides, std::bit_cast<nb::dlpack::dtype>(tensor.dtype),
      tensor.device.device_type, tensor.device.device_id));
}

class Function {
 public:
  // An op if `text` is empty. A call on instances of `symbol` goes to the
  // attribute `_trace`, where Python's collector can see it.
  Function(std::string name, const std::string& text,
           std::vector<Parameter> parameters, size_t output_count,
           bool returns_tuple, nb::handle symbol)
      : name_(std::move(name)),
        parameters_(std::move(parameters)),
        returns_tuple_(returns_tuple),
        symbol_(symbol) {
    RaiseUnlessOk(text.empty()
                      ? gemops_find_op(name_.c_str(), output_count, &function_)
                      : gemops_fuse(text.c_str(), &function_));
  }
  Function(const Function&) = delete;
  ~Function() { gemops_function_destroy(function_); }

  const std::string& name() const { return name_; }

  // `kwargs` may be null.
  nb::object Call(const nb::tuple& args, nb::handle kwargs) const {
    const Bound bound = Bind(args, kwargs);
    const auto is_symbolic = [&](nb::handle each) { return IsSymbolic(each); };
    if (std::ranges::any_of(bound.values, is_symbolic)) return Trace(bound);

    Arguments arguments(parameters_.size());
    for (size_t i = 0; i < parameters_.size(); ++i) {
      arguments.Add(parameters_[i], bound.values[i]);
    }
    if (IsSequence(bound.out)) {
      for (const nb::handle each : bound.out) arguments.AddOutput(each);
    } else if (!bound.out.is_none()) {
      arguments.AddOutput(bound.out);
    }
    return Run(arguments, bound);
  }

 private:
  struct Bound {
    Few<nb::handle> values;  // Null where none was given.
    nb::handle out = Py_None;
    nb::handle stream = Py_None;
  };

  Bound Bind(const nb::tuple& args, nb::handle kwargs) const {
    if (args.size() > parameters_.size()) {
      nb::raise_type_error("%s() takes %zu arguments, not %zu", name_.c_str(),
                           parameters_.size(), args.size());
    }
    Bound bound = {Few<nb::handle>(parameters_.size())};
    for (size_t i = 0; i < args.size(); ++i) bound.values[i] = args[i];
    if (!kwargs) return bound;
    for (const auto [key, value] : nb::borrow<nb::dict>(kwargs)) {
      const auto* keyword = nb::cast<const char*>(key);
      const std::string_view name = keyword;
      const size_t i = std::ranges::find(parameters_, name, &Parameter::name) -
                       parameters_.begin();
      if (i < parameters_.size() && !bound.values[i]) {
        bound.values[i] = value;
      } else if (name == "out" || name == "stream") {
        (name == "out" ? bound.out : bound.stream) = value;
      } else {
        nb::raise_type_error("%s() got an unknown or repeated argument, %s",
                             name_.c_str(), keyword);
      }
    }
    return bound;
  }

  bool IsSymbolic(nb::handle value) const {
    if (!value) return false;
    if (!IsSequence(value)) return value.type().is(symbol_);
    for (const nb::handle each : value) {
      if (each.type().is(symbol_)) return true;
    }
    return false;
  }

  nb::object Trace(const Bound& bound) const {
    if (!bound.out.is_none() || !bound.stream.is_none()) {
      nb::raise_type_error("inside fuse(), %s() takes no out or stream",
                           name_.c_str());
    }
    nb::list values;
    for (const nb::handle each : bound.values) {
      values.append(each ? each : nb::none());
    }
    return nb::find(this).attr("_trace")(*values);
  }

  nb::object Run(const Arguments& arguments, const Bound& bound) const {
    const Library library = LibraryOf(arguments.leader());
    const gemops_stream* stream = nullptr;
    bool waits = false;
    if (arguments.device().device_type == kDLCUDA) {
      const nb::object choice =
          library.stream(arguments.device().device_id, bound.stream);
      stream = reinterpret_cast<gemops_stream*>(nb::cast<uintptr_t>(choice[0]));
      waits = nb::cast<bool>(choice[1]);
    } else if (!bound.stream.is_none()) {
      Raise(PyExc_ValueError, "a stream was given, but no array is on a GPU");
    }

    const Few<gemops_arg>& args = arguments.args();
    const bool allocates = bound.out.is_none();
    Few<DLManagedTensorVersioned*> made(
        allocates ? gemops_output_count(function_) : 0);
    gemops_status status = GEMOPS_OK;
    {
      const nb::gil_scoped_release unlocked;
      status = allocates
                   ? gemops_call(function_, stream, args.data(), args.size(),
                                 made.data(), made.size())
                   : gemops_call_into(function_, stream, args.data(),
                                      args.size(), arguments.outputs().data(),
                                      arguments.outputs().size());
      if (waits && status == GEMOPS_OK) {
        status = gemops_stream_synchronize(stream);
      }
    }
    Few<NewTensor> owned;
    for (DLManagedTensorVersioned* each : made) owned.emplace_back(each, Free);
    RaiseUnlessOk(status);

    if (owned.empty()) return nb::borrow(bound.out);
    if (!returns_tuple_) return Export(std::move(owned.front()), library);
    nb::list results;
    for (NewTensor& each : owned)
      results.append(Export(std::move(each), library));
    return nb::tuple(results);
  }

  const std::string name_;
  const std::vector<Parameter> parameters_;
  const bool returns_tuple_;
  const nb::handle symbol_;
  gemops_function* function_ = nullptr;
};

// As a method, __call__ would have its arguments packed twice over.
PyObject* CallSlot(PyObject* self, PyObject* args, PyObject* kwargs) try {
  return nb::cast<const Function&>(nb::handle(self))
      .Call(nb::borrow<nb::tuple>(args), kwargs)
      .release()
      .ptr();
} catch (nb::python_error& error) {
  error.restore();
  return nullptr;
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
} catch (const std::exception& error) {
  return PyErr_Format(PyExc_TypeError, "%s", error.what());
}

void Define(nb::module_& module) {
  // A module's functions live until the interpreter has ended.
  nb::set_leak_warnings(false);
  nb::class_<Parameter> parameter(module, "Parameter");
  nb::enum_<Parameter::Type>(module, "Type")
      .value("OPERAND", Parameter::kOperand)
      .value("ARRAYS", Parameter::kArrays)
      .value("NUMBER", Parameter::kNumber)
      .value("INTS", Parameter::kInts)
      .value("WORD", Parameter::kWord);
  parameter.def(nb::init<std::string, Parameter::Type, bool>());
  const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(CallSlot)},
                               {0, nullptr}};
  nb::class_<Function>(module, "Function", nb::dynamic_attr(),
                       nb::type_slots(slots))
      .def(nb::init<std::string, const std::string&, std::vector<Parameter>,
                    size_t, bool, nb::handle>())
      .def("__reduce__",
           [](nb::handle self) { return nb::getattr(self, "__qualname__"); })
      .def("__repr__", [](const Function& self) {
        return "<gemops function " + self.name() + ">";
      });
  module.def("open_stream", OpenStream);
}

}  // namespace
}  // namespace gemops::native

NB_MODULE(_gemops_native, module) { gemops::native::Define(module); }
