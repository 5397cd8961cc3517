#include "c_api/errors.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/cuda/earlier_fault.h"

namespace gemops::c_api {
namespace {

// The buffer has a fixed size, so that running out of memory can be reported.
thread_local char last_error[1024];
thread_local gemops_cause last_cause = GEMOPS_CAUSE_OTHER;

gemops_cause PublicCauseOf(const absl::Status& error) {
  if (cuda::IsEarlierFault(error)) return GEMOPS_CAUSE_EARLIER_KERNEL;
  switch (CauseOf(error)) {
    case Cause::kOverlap:
      return GEMOPS_CAUSE_OVERLAP;
    case Cause::kSelfOverlap:
      return GEMOPS_CAUSE_SELF_OVERLAP;
    case Cause::kZeroDivision:
      return GEMOPS_CAUSE_ZERO_DIVISION;
    case Cause::kTooLarge:
      return GEMOPS_CAUSE_TOO_LARGE;
    case Cause::kBadFactor:
      return GEMOPS_CAUSE_BAD_FACTOR;
    case Cause::kBadIndexDType:
      return GEMOPS_CAUSE_BAD_INDEX_DTYPE;
    case Cause::kOther:
      break;
  }
  return GEMOPS_CAUSE_OTHER;
}

}  // namespace

gemops_status Report(const absl::Status& error) {
  CopyText(error.message(), last_error);
  last_cause = PublicCauseOf(error);
  return static_cast<gemops_status>(error.raw_code());
}

gemops_status ReportOutOfHostMemory() {
  CopyText("out of host memory", last_error);
  last_cause = GEMOPS_CAUSE_OTHER;
  return GEMOPS_OUT_OF_MEMORY;
}

absl::Status NullPointerError(std::string_view name) {
  return absl::InvalidArgumentError(absl::StrCat(name, " is null"));
}

}  // namespace gemops::c_api

const char* gemops_last_error() { return gemops::c_api::last_error; }

gemops_cause gemops_last_cause() { return gemops::c_api::last_cause; }
