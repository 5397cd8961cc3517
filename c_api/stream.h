#ifndef GEMOPS_C_API_STREAM_H_
#define GEMOPS_C_API_STREAM_H_

#include <memory>

#include "gemops/c_api.h"
#include "gemops/device/stream.h"

struct gemops_stream {  // NOLINT(readability-identifier-naming)
  // Each is null unless the caller has lent its own.
  std::unique_ptr<gemops::Allocator> allocator;
  std::unique_ptr<gemops::Executor> executor;

  gemops::Stream stream;
  // The stream's device, and how DLPack names it.
  gemops::Device device = gemops::Device::Cpu();
  DLDevice dlpack_device = {kDLCPU, 0};
};

namespace gemops::c_api {

// The stream that null stands for.
const gemops_stream& DefaultStream();

inline const gemops_stream& OrDefault(const gemops_stream* stream) {
  return stream != nullptr ? *stream : DefaultStream();
}

}  // namespace gemops::c_api

#endif  // GEMOPS_C_API_STREAM_H_
