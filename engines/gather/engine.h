#ifndef GEMOPS_ENGINES_GATHER_ENGINE_H_
#define GEMOPS_ENGINES_GATHER_ENGINE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/gather/segments.h"
#include "gemops/engines/gather/work.h"

namespace gemops::index {

// One back end's kernels. On a GPU, they report a bad index through their
// stream. On the CPU, only `gather` may be given a bad index, and it returns
// kOutOfRange without a message.
struct Engine {
  absl::Status (*gather)(const Stream&, const GatherWork&);
  // Applies each write directly to the table, whose old value always takes
  // part. It cannot take a mean. It can only replace, not combine, 16-bit
  // floats on the CPU and bytes on a GPU.
  absl::Status (*scatter)(const Stream&, const Update&);
  // Sorts the writes, and combines those to one element before storing it.
  absl::Status (*reduce_segments)(const Stream&, const Update&,
                                  const Segments&);
  absl::Status (*join)(const Stream&, const Joining&);
};

const Engine* CpuEngine();
// Null if this build has no accelerator code of ours.
const Engine* AcceleratorEngine();

inline const Engine* EngineFor(const Stream& stream) {
  return stream.device().is_cpu() ? CpuEngine() : AcceleratorEngine();
}

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_ENGINE_H_
