// A GPU's streams, and the memory that a library of arrays lends to them.

#ifndef GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_STREAM_H_
#define GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_STREAM_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>

#include "gemops/c_api.h"

namespace gemops::native {

namespace nb = nanobind;

// Owns a gemops_stream. Every method needs the GIL, and raises on a failure.
class Stream {
 public:
  // Queues on the cudaStream_t `handle`, which only has to exist during calls.
  // Its memory is lent, and an index out of range fails a device-side
  // assertion.
  static std::unique_ptr<Stream> Around(int32_t device, uintptr_t handle);

  // Has its own cudaStream_t, and a pool that keeps up to `kept_bytes` unused.
  // An index out of range is reported by Synchronize().
  static std::unique_ptr<Stream> Private(int32_t device, uint64_t kept_bytes);

  Stream(const Stream&) = delete;
  // Waits for the GPU, so it must not run during a graph capture.
  ~Stream();

  const gemops_stream* get() const { return stream_; }
  uintptr_t handle() const;
  bool IsCapturing() const;
  void Synchronize() const;

 private:
  Stream() = default;

  gemops_stream* stream_ = nullptr;
};

// While it lives, this thread's calls on a Stream::Around() get memory from the
// Python callable `allocate`. That takes a number of bytes, and returns an
// address and a block: an object that owns the memory, and is held until the
// memory is given back. If it raises, the call fails with the exception set.
class Lending {
 public:
  explicit Lending(nb::handle allocate);
  Lending(const Lending&) = delete;
  ~Lending();

 private:
  PyObject* const outer_;
};

// The block that was lent at `address`, or None. The caller holds the GIL.
nb::object LentBlockAt(const void* address);

}  // namespace gemops::native

#endif  // GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_STREAM_H_
