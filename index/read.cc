#include "gemops/index/read.h"

#include "gemops/device/status_macros.h"
#include "gemops/engines/gather/engine.h"
#include "gemops/index/locate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"

namespace gemops::index {

absl::Status Read(const Stream& stream, const View& table,
                  const Selection& selection, const MutableView& out) {
  const bool on_cpu = stream.device().is_cpu();
  if (out.numel() == 0 || table.numel() == 0) {
    return CheckRange(stream, table, selection, /*reads=*/on_cpu);
  }
  const Engine* engine = EngineFor(stream);
  if (engine == nullptr) return SkipLaunch(stream);
  Tensor joined;
  GatherWork work;
  GEMOPS_RETURN_IF_ERROR(
      Locate(stream, table, selection, &out, MemoryOrder(out), joined, work));
  absl::Status status = engine->gather(stream, work);
  // Only now is it worth finding which index that was.
  if (on_cpu && absl::IsOutOfRange(status)) {
    GEMOPS_RETURN_IF_ERROR(
        CheckRange(stream, table, selection, /*reads=*/true));
  }
  return status;
}

}  // namespace gemops::index
