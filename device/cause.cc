#include "gemops/device/cause.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>

#include "absl/strings/cord.h"

namespace gemops {
namespace {

// A printed status shows its payloads, so the cause travels as a word.
constexpr std::string_view kPayloadType = "gemops/cause";
constexpr std::string_view kWords[] = {
    "other",     "overlap",    "self-overlap",   "zero-division",
    "too-large", "bad-factor", "bad-index-dtype"};

}  // namespace

absl::Status Refusal(Cause cause, std::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  if (cause != Cause::kOther) {
    status.SetPayload(kPayloadType,
                      absl::Cord(kWords[static_cast<int>(cause)]));
  }
  return status;
}

Cause CauseOf(const absl::Status& status) {
  const std::optional<absl::Cord> word = status.GetPayload(kPayloadType);
  const auto* found = std::ranges::find_if(
      kWords, [&](std::string_view known) { return word && *word == known; });
  return found == std::end(kWords) ? Cause::kOther
                                   : static_cast<Cause>(found - kWords);
}

absl::Status ZeroDivisionError() {
  return Refusal(Cause::kZeroDivision,
                 "ZeroDivisionError: an integer divisor is 0");
}

}  // namespace gemops
