#include <cstdint>
#include <memory>

#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/launch.h"
#include "gemops/optimize/cuda/kernels.h"

namespace gemops::optimize {

namespace {

// A thread takes `kVectors` vectors of each of an item's arrays.
template <class Work, class Arguments, auto kKernelFor, int kVectors>
absl::Status Run(const CompiledOf<Work>&, const Stream& stream,
                 const Work& work) {
  const DType dtype = work.settings.dtype;
  const auto args = std::make_unique_for_overwrite<Arguments>();
  args->settings = work.settings;
  const auto flush = [&] {
    absl::Status status = cuda::Launcher::Of(stream).LaunchKernel(
        kKernelFor(dtype), args->items.blocks(), args.get());
    args->items.size = 0;
    return status;
  };
  for (const auto& item : absl::Span(work.items, work.size)) {
    const int64_t blocks =
        cuda::CeilDiv(item.count * SizeOf(dtype),
                      int64_t{cuda::kThreads} * kVectors * cuda::kVectorBytes);
    if (!args->items.HasRoomFor(blocks)) GEMOPS_RETURN_IF_ERROR(flush());
    args->items.Add(blocks) = item;
  }
  return flush();
}

}  // namespace

const CompiledOf<AdamWork>* AdamOnAccelerator(int) {
  static constexpr EngineOf<AdamWork> kEngine = {
      Run<AdamWork, cuda::AdamArguments, cuda::AdamKernel, 1>};
  static constexpr CompiledOf<AdamWork> kCompiled = {&kEngine};
  return &kCompiled;
}

const CompiledOf<UnscaleWork>* UnscaleOnAccelerator(int) {
  static constexpr EngineOf<UnscaleWork> kEngine = {
      Run<UnscaleWork, cuda::UnscaleArguments, cuda::UnscaleKernel,
          cuda::kUnscaleVectors>};
  static constexpr CompiledOf<UnscaleWork> kCompiled = {&kEngine};
  return &kCompiled;
}

}  // namespace gemops::optimize
