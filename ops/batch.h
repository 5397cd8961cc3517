#ifndef GEMOPS_OPS_BATCH_H_
#define GEMOPS_OPS_BATCH_H_

#include <cstddef>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/footprint.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"
#include "gemops/ops/output.h"

namespace gemops {

// Elementwise calls that have been checked and planned, to run together.
class internal::Batch {
 public:
  explicit Batch(Stream stream) : stream_(std::move(stream)) {}

  // `out`, for a call that joins this batch if it can.
  Output Into(Output out) {
    out.batch_ = this;
    return out;
  }

  // The batch that a call into `out` should join, or null.
  static Batch* Of(const Output& out) { return out.batch_; }

  // Takes a call in place of launching it. `views` has the view in each slot,
  // or null for a number.
  absl::Status Add(const OpKernel& kernel, const Stream& stream,
                   const Iteration& iteration,
                   absl::Span<const View* const> views);

  // On an external vendor's stream, Add() only counts a call and notes its
  // memory. The call then gives Defer() the function that offers it.
  size_t checked_calls() const { return checked_calls_; }
  void Defer(std::function<absl::Status()> offer) {
    offers_.push_back(std::move(offer));
  }

  // Runs the calls, unless one writes where another reads or writes.
  absl::Status Run();

 private:
  // Calls that differ only as strips can, or else one call and no strips.
  struct Group {
    bool Takes(const OpKernel& other, const Iteration& iteration) const;

    OpKernel kernel;
    Iteration first;
    std::vector<Strip> strips;
  };

  absl::Status Run(const Group& group) const;
  absl::Status RunOnThreads(const Group& group) const;

  const Stream stream_;
  std::deque<Group> groups_;
  std::deque<Group> singles_;
  size_t checked_calls_ = 0;
  std::vector<std::function<absl::Status()>> offers_;
  Footprint footprint_;
};

using internal::Batch;

}  // namespace gemops

#endif  // GEMOPS_OPS_BATCH_H_
