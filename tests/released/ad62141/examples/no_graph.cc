#include "examples/graph.h"

absl::Status RunAsGraph(const gemops::Stream& stream,
                        absl::FunctionRef<absl::Status()> enqueue) {
  absl::Status status = enqueue();
  status.Update(stream.Synchronize());
  return status;
}
