#ifndef GEMOPS_EXAMPLES_GRAPH_H_
#define GEMOPS_EXAMPLES_GRAPH_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/gemops.h"

// Runs the ops that `enqueue` puts on `stream`, and waits for them. On a CUDA
// stream it captures them in one graph and launches that.
absl::Status RunAsGraph(const gemops::Stream& stream,
                        absl::FunctionRef<absl::Status()> enqueue);

#endif  // GEMOPS_EXAMPLES_GRAPH_H_
