#ifndef GEMOPS_ENGINES_GATHER_ENGINE_H_
#define GEMOPS_ENGINES_GATHER_ENGINE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/gather/lookup.h"
#include "gemops/engines/gather/segments.h"

namespace gemops::index {

// One back end's kernels. A GPU's report a bad index through their stream. Of
// the CPU's only `gather` may meet one, and gives a bare kOutOfRange.
struct Engine {
  absl::Status (*gather)(const Stream&, const Lookup&);
  // Each write goes straight to the table, which it includes. There is no mean.
  // On the CPU, halves are only replaced; on a GPU, bytes are.
  absl::Status (*scatter)(const Stream&, const Update&);
  // The writes are sorted, and those to one element are combined first.
  absl::Status (*fold)(const Stream&, const Update&, const Segments&);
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
