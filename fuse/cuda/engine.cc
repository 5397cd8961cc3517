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
      : program_(program), walked_(InSquares(program)), layout_(walked_) {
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
        &Specialised::Request(source, Launcher::Of(stream).architecture());
  }

  absl::Status Run(const Stream& stream, Buffers buffers) const {
    Launcher& launcher = Launcher::Of(stream);
    void* kernel = specialised_ ? specialised_->Find(launcher) : nullptr;
    if (kernel != nullptr) return Launch(kernel, launcher, buffers);
    const auto fold = [&](Merge merge, const std::byte* elements,
                          std::byte* totals) {
      return Fold(launcher, merge, elements, totals);
    };
    const FoldLauncher launch_fold = fold;
    return RunStepwise(program_, stream, buffers, &launch_fold);
  }

 private:
  cuda::Grid grid() const { return {layout_.blocks, layout_.threads}; }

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
    return launcher.LaunchLoaded(kernel, grid(), words.data());
  }

  absl::Status Fold(Launcher& launcher, Merge merge, const std::byte* elements,
                    std::byte* totals) const {
    constexpr int64_t kSize = sizeof(float);
    const FoldArguments args = {layout_.geometry,
                                {{const_cast<std::byte*>(elements),
                                  {kSize, program_.InnerCount() * kSize}},
                                 {totals, {}}},
                                {}};
    return launcher.LaunchKernel(
        FoldKernel(program_.form, merge, layout_.width), grid(), &args);
  }

  const Program& program_;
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
