// The compiler's third form: a list of launches over a table of buffers, for
// one call's sizes and numbers.

#ifndef GEMOPS_FUSE_RUN_EXECUTABLE_H_
#define GEMOPS_FUSE_RUN_EXECUTABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/fused.h"
#include "gemops/fuse/run/launches.h"
#include "gemops/fuse/run/plan.h"
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"

namespace gemops::fuse {

// Any thread may use it, with a stream of the device that it was made for.
class Executable {
 public:
  // `bindings` come from the ShapeEnv of the plan's graph.
  Executable(std::shared_ptr<const Plan> plan, const Bindings& bindings,
             const Stream& stream);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // As Fused::Into and Fused::Explain, for inputs of the signature that was
  // bound.
  absl::Status Run(const Stream& stream, absl::Span<const Operand> inputs,
                   absl::Span<const Output> outs) const;
  std::string Explain() const;

  // As Fused::IntoEach, with an executable for each call.
  static absl::Status RunEach(
      const Stream& stream,
      absl::Span<const std::shared_ptr<const Executable>> executables,
      absl::Span<const Call> calls, Uncompiled uncompiled);

  const Plan& plan() const { return *plan_; }
  const TensorSpec& result(size_t i) const { return results_[i].spec; }

  // The only launch, if there is just one and it is a fused kernel.
  const CompiledLaunch* OnlyFusedLaunch() const;

 private:
  class Execution;

  // A node that some launch writes. Its memory is obtained before the first
  // such launch, and unless it is a result's, given back after the last that
  // reads it.
  struct Buffer {
    int node;
    size_t bytes;
  };

  struct Launch {
    std::optional<CompiledLaunch> compiled = {};
    // The buffers that it is the first to write, and the last to read.
    std::vector<Buffer> starts = {};
    std::vector<Buffer> ends = {};
    // How many launches, from this one on, are independent maps that a GPU may
    // run in any order. It is 0 if this launch is not among such maps.
    int independent_maps = 0;
  };

  struct Result {
    TensorRef tensor;
    TensorSpec spec;
    // The temporaries that use its memory before it is written.
    std::vector<int> borrowers = {};
  };

  void FindIndependentMaps();
  void ChooseBorrowers();

  // Whether node `result` may be written over node `input`, which has the same
  // layout.
  bool MayOverwrite(int result, int input) const;

  const std::shared_ptr<const Plan> plan_;
  std::vector<Launch> launches_;
  std::vector<Result> results_;
  // For each node, the first launch that reads it. Empty if there are no
  // independent maps.
  std::vector<int> first_reads_;
  // The first launch that writes any result, or else the number of launches.
  int first_result_launch_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_RUN_EXECUTABLE_H_
