// Runs a program step by step, until its own kernel is ready.

#include "gemops/fuse/engine.h"

#include <bit>
#include <cstring>
#include <memory>

#include "absl/container/fixed_array.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/fuse/cuda/folds.h"
#include "gemops/fuse/cuda/layout.h"
#include "gemops/fuse/cuda/source.h"
#include "gemops/fuse/cuda/workshop.h"
#include "gemops/fuse/tier_probe.h"

namespace gemops::fuse {
namespace {

using cuda::Launcher;

constexpr size_t kGeometryWords = sizeof(Geometry) / sizeof(int64_t);
static_assert(offsetof(Geometry, sizes) + sizeof(Geometry::sizes) ==
                  kGeometryWords * sizeof(int64_t),
              "Arguments would put a member in the padding");

class Tiers {
 public:
  Tiers(const Program& program, const Stream& stream)
      : program_(program),
        steps_(program),
        walked_(InSquares(program)),
        layout_(walked_) {
    if (!layout_.fits) return;
    const Source source(walked_, layout_);
    accesses_ = source.accesses;
    words_.resize(kGeometryWords);
    for (const Access* access : accesses_) {
      words_.push_back(access->offset);
      words_.insert(words_.end(), access->strides.begin(),
                    access->strides.end());
      // A fold's totals have none.
      if (access->strides.empty()) {
        words_.resize(words_.size() + walked_.rank());
      }
    }
    for (const Immediate& number : source.numbers) {
      words_.push_back(std::bit_cast<int64_t>(number));
    }
    words_.push_back(0);
    specialised_ =
        Specialised::Request(source, Launcher::Of(stream).architecture());
  }

  absl::Status Run(const Stream& stream, Buffers buffers) const {
    Launcher& launcher = Launcher::Of(stream);
    if (layout_.fits && !tier_probe.holds_first_tier) {
      void* kernel = specialised_ ? specialised_->Find(launcher) : nullptr;
      if (kernel != nullptr) {
        TierProbe::Set(tier_probe.ran_specialised);
        return Launch(kernel, launcher, buffers);
      }
      TierProbe::Set(tier_probe.lacked_kernel);
    }
    const auto fold = [&](const DenseFold& slab) {
      return Fold(launcher, slab);
    };
    const FoldLauncher launch_fold = fold;
    return steps_.Run(stream, buffers, &launch_fold);
  }

 private:
  absl::Status Launch(void* kernel, Launcher& launcher, Buffers buffers) const {
    absl::FixedArray<int64_t, 128> words(words_.begin(), words_.end());
    Geometry geometry = layout_.geometry;
    geometry.zero_division = launcher.zero_division();
    geometry.bad_index = launcher.bad_index();
    std::memcpy(words.data(), &geometry, sizeof(geometry));
    for (size_t at = kGeometryWords; const Access* access : accesses_) {
      words[at] += reinterpret_cast<intptr_t>(buffers[access->node]);
      at += 1 + walked_.rank();
    }
    return launcher.LaunchLoaded(kernel, {layout_.blocks, layout_.threads},
                                 words.data());
  }

  absl::Status Fold(Launcher& launcher, const DenseFold& slab) const {
    constexpr int64_t kSize = sizeof(float);
    Layout layout = layout_;
    layout.Cover(program_.form, slab.outer, slab.inner);
    const FoldArguments args = {
        layout.geometry,
        {{const_cast<std::byte*>(slab.elements), {kSize, slab.inner * kSize}},
         {slab.totals, {}}},
        {}};
    return launcher.LaunchKernel(
        FoldKernel(program_.form, slab.merge, layout.width),
        {layout.blocks, layout.threads}, &args);
  }

  const Program& program_;
  const Stepwise steps_;
  const Program walked_;  // By its own kernel.
  const Layout layout_;
  Specialised* specialised_ = nullptr;
  std::vector<const Access*> accesses_;
  // Its Arguments, but for the geometry and each buffer's address.
  std::vector<int64_t> words_;
};

}  // namespace

bool AcceleratorHasFusedKernels() { return true; }

Runner AcceleratorRunner(const Program& program, const Stream& stream) {
  return std::bind_front(&Tiers::Run,
                         std::make_shared<const Tiers>(program, stream));
}

}  // namespace gemops::fuse
