#include "gemops/optimize/cuda/adam.h"

#include <cstdint>
#include <memory>

#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/launch.h"

namespace gemops::optimize {

namespace {

absl::Status Run(const CompiledOf<AdamWork>&, const Stream& stream,
                 const AdamWork& work) {
  const DType dtype = work.settings.dtype;
  const auto args = std::make_unique_for_overwrite<cuda::AdamArguments>();
  args->settings = work.settings;
  const auto flush = [&] {
    absl::Status status = cuda::Launcher::Of(stream).LaunchKernel(
        cuda::AdamKernel(dtype), args->items.blocks(), args.get());
    args->items.size = 0;
    return status;
  };
  for (const AdamItem& item : absl::Span(work.items, work.size)) {
    const int64_t blocks =
        cuda::CeilDiv(item.count * SizeOf(dtype),
                      int64_t{cuda::kThreads} * cuda::kVectorBytes);
    if (!args->items.HasRoomFor(blocks)) GEMOPS_RETURN_IF_ERROR(flush());
    args->items.Add(blocks) = item;
  }
  return flush();
}

}  // namespace

const CompiledOf<AdamWork>* AdamOnAccelerator(int) {
  static constexpr EngineOf<AdamWork> kEngine = {Run};
  static constexpr CompiledOf<AdamWork> kCompiled = {&kEngine};
  return &kCompiled;
}

}  // namespace gemops::optimize
