// CUDA's back end. A kernel runs step by step, the first tier, until NVRTC has
// compiled it, which is the second.

#include "gemops/fuse/kernel/back_end.h"

#include <cstring>
#include <memory>

#include "absl/container/fixed_array.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/fuse/cuda/kernel_cache.h"
#include "gemops/fuse/cuda/launch_config.h"
#include "gemops/fuse/cuda/reduce.h"
#include "gemops/fuse/cuda/source.h"
#include "gemops/fuse/kernel/tier_probe.h"

namespace gemops::fuse {
namespace {

using cuda::Launcher;

constexpr size_t kGeometryWords = sizeof(Geometry) / sizeof(int64_t);
static_assert(offsetof(Geometry, sizes) + sizeof(Geometry::sizes) ==
                  kGeometryWords * sizeof(int64_t),
              "Arguments would put a member in the padding");

class Tiers {
 public:
  Tiers(const Kernel& kernel, const Stream& stream)
      : kernel_(kernel),
        steps_(kernel),
        walked_(TileForTranspose(kernel)),
        config_(walked_) {
    if (!config_.fits) return;
    const KernelSource source(walked_, config_);
    accesses_ = source.accesses;
    words_.resize(kGeometryWords);
    for (const Access* access : accesses_) {
      words_.push_back(access->offset);
      words_.insert(words_.end(), access->strides.begin(),
                    access->strides.end());
      // A reduction's totals have none.
      if (access->strides.empty()) {
        words_.resize(words_.size() + walked_.rank());
      }
    }
    words_.insert(words_.end(), source.numbers.begin(), source.numbers.end());
    words_.push_back(0);
    jit_kernel_ =
        JitKernel::Request(source, Launcher::Of(stream).architecture());
  }

  absl::Status Run(const Stream& stream, Buffers buffers) const {
    Launcher& launcher = Launcher::Of(stream);
    if (config_.fits && !tier_probe.holds_first_tier) {
      void* function = jit_kernel_ ? jit_kernel_->Find(launcher) : nullptr;
      if (function != nullptr) {
        TierProbe::Set(tier_probe.ran_specialised);
        return Launch(function, launcher, buffers);
      }
      TierProbe::Set(tier_probe.lacked_kernel);
    }
    const auto reduction = [&](const DenseReduction& slab) {
      return Reduce(launcher, slab);
    };
    const ReductionLauncher launch_reduction = reduction;
    return steps_.Run(stream, buffers, &launch_reduction);
  }

 private:
  absl::Status Launch(void* function, Launcher& launcher,
                      Buffers buffers) const {
    absl::FixedArray<int64_t, 128> words(words_.begin(), words_.end());
    Geometry geometry = config_.geometry;
    geometry.zero_division = launcher.zero_division();
    geometry.bad_index = launcher.bad_index();
    std::memcpy(words.data(), &geometry, sizeof(geometry));
    for (size_t at = kGeometryWords; const Access* access : accesses_) {
      words[at] += reinterpret_cast<intptr_t>(buffers[access->node]);
      at += 1 + walked_.rank();
    }
    return launcher.LaunchLoaded(function, {config_.blocks, config_.threads},
                                 words.data());
  }

  absl::Status Reduce(Launcher& launcher, const DenseReduction& slab) const {
    constexpr int64_t kSize = sizeof(float);
    LaunchConfig config = config_;
    config.Cover(kernel_.traversal, slab.outer, slab.inner);
    const ReduceArguments args = {
        config.geometry,
        {{const_cast<std::byte*>(slab.elements), {kSize, slab.inner * kSize}},
         {slab.totals, {}}},
        {}};
    return launcher.LaunchKernel(
        ReduceKernel(kernel_.traversal, slab.reduce_op, config.width),
        {config.blocks, config.threads}, &args);
  }

  const Kernel& kernel_;
  const Stepwise steps_;
  const Kernel walked_;  // As the second tier walks it.
  const LaunchConfig config_;
  JitKernel* jit_kernel_ = nullptr;
  std::vector<const Access*> accesses_;
  // Its Arguments, but for the geometry and each buffer's address.
  std::vector<int64_t> words_;
};

}  // namespace

bool AcceleratorHasFusedKernels() { return true; }

CompiledKernel CompileForAccelerator(const Kernel& kernel,
                                     const Stream& stream) {
  return std::bind_front(&Tiers::Run,
                         std::make_shared<const Tiers>(kernel, stream));
}

}  // namespace gemops::fuse
