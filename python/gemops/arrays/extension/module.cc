// The C API's functions, called on any DLPack array. gemops.arrays wraps this.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gemops/c_api.h"
#include "python/gemops/arrays/extension/arguments.h"
#include "python/gemops/arrays/extension/errors.h"
#include "python/gemops/arrays/extension/interpreter.h"
#include "python/gemops/arrays/extension/library.h"
#include "python/gemops/arrays/extension/result.h"
#include "python/gemops/arrays/extension/stream.h"

namespace gemops::native {
namespace {

// A function with its arguments, ready to run.
class PendingCall {
 public:
  PendingCall(const gemops_function* function, const Arguments& arguments,
              bool allocates)
      : function_(function), arguments_(arguments), allocates_(allocates) {}

  // Returns the new results, if it allocates. A null `stream` is the CPU.
  Few<NewTensor> Run(const gemops_stream* stream) const {
    const Few<gemops_arg>& args = arguments_.args();
    const Few<DLTensor>& outputs = arguments_.outputs();
    Few<DLManagedTensorVersioned*> made(
        allocates_ ? gemops_output_count(function_) : 0);
    gemops_status status = GEMOPS_OK;
    {
      const GilReleased released;
      status = allocates_ ? gemops_call(function_, stream, args.data(),
                                        args.size(), made.data(), made.size())
                          : gemops_call_into(function_, stream, args.data(),
                                             args.size(), outputs.data(),
                                             outputs.size());
    }
    Few<NewTensor> owned;
    for (DLManagedTensorVersioned* each : made) owned.emplace_back(each);
    // A library that lends memory may have raised an exception of its own.
    if (stream != nullptr && PyErr_Occurred() != nullptr) {
      nb::raise_python_error();
    }
    RaiseUnlessOk(status);
    return owned;
  }

  // Queues the call, and returns a `Result` or None for each new result. See
  // `Lending` for `allocate`, which is None on a private stream.
  nb::list Launch(const Stream& stream, nb::handle allocate) const {
    const Lending lending(allocate);
    nb::list results;
    for (NewTensor& each : Run(stream.get())) {
      results.append(Result::Wrap(std::move(each), nb::find(&stream)));
    }
    return results;
  }

 private:
  const gemops_function* const function_;
  const Arguments& arguments_;
  const bool allocates_;
};

// Positions among a function's parameters.
using Positions = std::vector<size_t>;

class Function {
 public:
  // An op if `text` is empty. Two kinds of call go to Python instead, through
  // attributes, where its collector can see them:
  //   _trace(*values), if a value is an instance of `symbol`;
  //   _on_numbers(out, stream, *values), if one of `steps` gets only numbers.
  // Each of `steps` lists the positions of the arguments that a step works on.
  Function(std::string name, const std::string& text,
           std::vector<Parameter> parameters, size_t output_count,
           bool returns_tuple, nb::handle symbol, std::vector<Positions> steps)
      : name_(std::move(name)),
        parameters_(std::move(parameters)),
        returns_tuple_(returns_tuple),
        symbol_(symbol),
        steps_(std::move(steps)) {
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
    if (HasStepOnNumbers(bound)) {
      return Delegate("_on_numbers", {bound.out, bound.stream}, bound);
    }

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
    return Delegate("_trace", {}, bound);
  }

  bool HasStepOnNumbers(const Bound& bound) const {
    return std::ranges::any_of(steps_, [&](const Positions& step) {
      bool has_number = false;
      for (const size_t position : step) {
        const nb::handle value = bound.values[position];
        if (!value || value.is_none()) continue;
        if (!IsNumber(value)) return false;
        has_number = true;
      }
      return has_number;
    });
  }

  // Calls the Python attribute `name` on `first` and then the bound values.
  nb::object Delegate(const char* name, std::initializer_list<nb::handle> first,
                      const Bound& bound) const {
    nb::list values;
    for (const nb::handle each : first) values.append(each);
    for (const nb::handle each : bound.values) {
      values.append(each ? each : nb::none());
    }
    const nb::object callable = nb::find(this).attr(name);
    const nb::tuple args(values);
    return EnterPython(
        [&] { return PyObject_CallObject(callable.ptr(), args.ptr()); });
  }

  nb::object Run(const Arguments& arguments, const Bound& bound) const {
    const PendingCall call(function_, arguments, bound.out.is_none());
    const Library& library = arguments.library();
    Few<nb::object> results;
    if (arguments.device().device_type == kDLCUDA) {
      static constinit PythonFunction run("gemops.arrays._gpu", "run");
      const nb::object adopted =
          run(nb::cast(&call, nb::rv_policy::reference), library.object,
              nb::int_(arguments.device().device_id), bound.stream,
              nb::cast(arguments.gpu_arrays()));
      for (const nb::handle each : adopted) results.push_back(nb::borrow(each));
    } else if (bound.stream.is_none()) {
      for (NewTensor& each : call.Run(/*stream=*/nullptr)) {
        results.push_back(AdoptOnCpu(std::move(each), library));
      }
    } else {
      Raise(PyExc_ValueError, "a stream was given, but no array is on a GPU");
    }

    if (results.empty()) return nb::borrow(bound.out);
    if (!returns_tuple_) return std::move(results.front());
    nb::list all;
    for (const nb::object& each : results) all.append(each);
    return nb::tuple(all);
  }

  const std::string name_;
  const std::vector<Parameter> parameters_;
  const bool returns_tuple_;
  const nb::handle symbol_;
  const std::vector<Positions> steps_;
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
      .value("ARRAY", Parameter::kArray)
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
                    size_t, bool, nb::handle, std::vector<Positions>>())
      .def("__reduce__",
           [](nb::handle self) { return nb::getattr(self, "__qualname__"); })
      .def("__repr__", [](const Function& self) {
        return "<gemops function " + self.name() + ">";
      });
  nb::class_<Stream>(module, "Stream")
      .def_static("around", &Stream::Around)
      .def_static("private", &Stream::Private)
      .def_prop_ro("handle", &Stream::handle)
      .def("is_capturing", &Stream::IsCapturing)
      .def("synchronize", &Stream::Synchronize);
  nb::class_<PendingCall>(module, "PendingCall")
      .def("launch", &PendingCall::Launch, nb::arg(), nb::arg().none());
  nb::class_<Result>(module, "Result")
      .def_prop_ro("dtype", &Result::dtype)
      .def_prop_ro("shape", &Result::shape)
      .def_prop_ro("strides", &Result::strides)
      .def_prop_ro("block", &Result::block)
      .def("share", &Result::Share);
}

}  // namespace
}  // namespace gemops::native

NB_MODULE(_gemops_native, module) { gemops::native::Define(module); }
