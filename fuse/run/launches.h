// Making a scheduled launch ready to run, for one call's sizes and numbers.

#ifndef GEMOPS_FUSE_RUN_LAUNCHES_H_
#define GEMOPS_FUSE_RUN_LAUNCHES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/kernel/back_end.h"
#include "gemops/fuse/schedule/schedule.h"

namespace gemops::fuse {

// A tensor of a graph, given where the nodes are.
MutableView ViewIn(Buffers buffers, const TensorRef& tensor, Device device);

// The products of these nodes, in as few launches as can run them.
std::vector<Products> EvaluateProducts(const Graph& graph,
                                       const std::vector<int>& nodes,
                                       const Bindings& bindings,
                                       const Stream& stream);

// It refers to its graph and its scheduled launch. Any thread may run it, with
// a stream of the device that it was made for.
class CompiledLaunch {
 public:
  // `is_first` says that no launch of the function comes before it, and
  // `may_share` that it is a map that may be queued together with others.
  CompiledLaunch(const Graph& graph, const ScheduledLaunch& scheduled,
                 bool is_first, bool may_share, const Bindings& bindings,
                 const Stream& stream);
  CompiledLaunch(const CompiledLaunch&) = delete;
  CompiledLaunch& operator=(const CompiledLaunch&) = delete;

  absl::Status Run(const Stream& stream, Buffers buffers) const;

  // Such as "rows [8, 512]: mul sum div".
  std::string Describe() const;

  // The only kernel that Run() queues, or null if there are several.
  const CompiledKernel* only_part() const {
    return parts_.size() == 1 ? parts_.data() : nullptr;
  }

  // As in ScheduledLaunch.
  const Kernel& kernel() const { return kernel_; }

 private:
  void CompileProducts(bool is_first, const Stream& stream);

  const Graph& graph_;
  const ScheduledLaunch& scheduled_;
  Kernel prologue_ = {};
  std::vector<Products> products_;
  Kernel kernel_ = {};
  // The kernels that run inside that of the products.
  AroundProducts inlined_;
  // There are several only if some of the above cannot be inlined.
  absl::InlinedVector<CompiledKernel, 1> parts_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_RUN_LAUNCHES_H_
