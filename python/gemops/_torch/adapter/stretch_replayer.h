// Decides for each call whether to run a stretch as usual, to record it or to
// replay it. docs/replay.md has the policy.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STRETCH_REPLAYER_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STRETCH_REPLAYER_H_

#include <memory>

#include "replayer.h"
#include "runner.h"

namespace gemops::adapter {

// As MakeReplayer(), for entries that have no obstacle.
std::unique_ptr<Node> MakeStretchReplayer(Entries entries,
                                          const ReplayOptions& options);

// Sets the counts of recordings and replays to 0.
void ResetReplayCounts();

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STRETCH_REPLAYER_H_
