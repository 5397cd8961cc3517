#include "python/gemops/arrays/extension/stream.h"

#include <cstddef>
#include <new>
#include <unordered_map>
#include <utility>

#include "python/gemops/arrays/extension/errors.h"
#include "python/gemops/arrays/extension/interpreter.h"

namespace gemops::native {
namespace {

// The callable of this thread's innermost Lending.
thread_local PyObject* lender = nullptr;

// A reference to each block that is lent, by its address. The GIL guards it.
std::unordered_map<const void*, PyObject*>& LentBlocks() {
  static auto& blocks = *new std::unordered_map<const void*, PyObject*>;
  return blocks;
}

void* Borrow(void*, size_t bytes) {
  const GilHeld held;
  if (PyErr_Occurred() != nullptr) return nullptr;
  try {
    const nb::object pair = CallPython(lender, nb::int_(bytes));
    auto* address = reinterpret_cast<void*>(nb::cast<uintptr_t>(pair[0]));
    nb::object block = pair[1];
    PyObject*& entry = LentBlocks()[address];
    entry = block.release().ptr();
    return address;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  return nullptr;
}

void GiveBack(void*, void* address) {
  const GilHeld held;
  const nb::error_scope keep_exception;
  PyObject* block = LentBlocks().extract(address).mapped();
  HangIfThreadEnds([&] { Py_DECREF(block); });
}

}  // namespace

std::unique_ptr<Stream> Stream::Around(int32_t device, uintptr_t handle) {
  std::unique_ptr<Stream> made(new Stream);
  const gemops_allocator allocator = {Borrow, GiveBack, /*context=*/nullptr};
  RaiseUnlessOk(gemops_stream_create_with_allocator(
      {kDLCUDA, device}, reinterpret_cast<void*>(handle), &allocator,
      &made->stream_));
  RaiseUnlessOk(gemops_stream_assert_on_bad_index(made->stream_));
  return made;
}

std::unique_ptr<Stream> Stream::Private(int32_t device, uint64_t kept_bytes) {
  std::unique_ptr<Stream> made(new Stream);
  RaiseUnlessOk(gemops_stream_create_private(device, &made->stream_));
  RaiseUnlessOk(gemops_stream_keep_at_most(made->stream_, kept_bytes));
  return made;
}

Stream::~Stream() {
  // The work that it waits for may include a Python callback.
  const GilReleased released;
  gemops_stream_destroy(stream_);
}

uintptr_t Stream::handle() const {
  return reinterpret_cast<uintptr_t>(gemops_stream_native(stream_));
}

bool Stream::IsCapturing() const {
  return gemops_stream_is_capturing(stream_) != 0;
}

void Stream::Synchronize() const {
  gemops_status status = GEMOPS_OK;
  {
    const GilReleased released;
    status = gemops_stream_synchronize(stream_);
  }
  RaiseUnlessOk(status);
}

Lending::Lending(nb::handle allocate)
    : outer_(std::exchange(lender, allocate.ptr())) {}

Lending::~Lending() { lender = outer_; }

nb::object LentBlockAt(const void* address) {
  const auto found = LentBlocks().find(address);
  return found != LentBlocks().end() ? nb::borrow(found->second) : nb::none();
}

}  // namespace gemops::native
