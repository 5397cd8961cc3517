// What numpy_test.py calls, through ctypes.

#include <iostream>

#include "gemops/ops/dlpack.h"
#include "gemops/shape/copy.h"

// Returns the address that it read `from` at, or null after printing an error.
extern "C" const void* CopyThroughDLPack(const DLManagedTensorVersioned* from,
                                         const DLManagedTensorVersioned* to) {
  const auto source = gemops::ViewFromDLPack(*from);
  const auto destination = gemops::MutableViewFromDLPack(*to);
  absl::Status status = source.status();
  status.Update(destination.status());
  if (status.ok()) status = CopyInto(gemops::Stream(), *source, *destination);
  if (status.ok()) return source->data();
  std::cerr << status << "\n";
  return nullptr;
}
