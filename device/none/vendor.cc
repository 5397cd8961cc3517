// The back end of a build without an accelerator.

#include "gemops/device/vendor.h"

#include <memory>
#include <optional>
#include <string_view>

namespace gemops::vendor {

std::string_view Name() { return "none"; }

absl::StatusOr<std::unique_ptr<Queue>> OpenQueue(int, std::optional<void*>) {
  return absl::UnimplementedError(
      "this build has no accelerator back end; build with "
      "--//device:vendor=cuda (--config=cuda), or with "
      "--//device:vendor=external --//device:external_vendor=LABEL");
}

}  // namespace gemops::vendor
