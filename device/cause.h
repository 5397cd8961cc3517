// Refusals that a binding must tell apart from others of the same status code.

#ifndef GEMOPS_DEVICE_CAUSE_H_
#define GEMOPS_DEVICE_CAUSE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace gemops {

enum class Cause : uint8_t {
  kOther,
  kOverlap,      // An output shares memory with another argument.
  kSelfOverlap,  // Two of an output's elements share memory.
  kZeroDivision,
  kTooLarge,       // A size or an offset is past int64.
  kBadFactor,      // A factor, such as alpha, is of the wrong kind.
  kBadIndexDType,  // One of a pair of values and indices has the wrong dtype.
};

// A kInvalidArgument that carries its cause.
[[gnu::cold]] absl::Status Refusal(Cause cause, std::string_view message);

Cause CauseOf(const absl::Status& status);

// The error for an integer divisor of zero.
absl::Status ZeroDivisionError();

}  // namespace gemops

#endif  // GEMOPS_DEVICE_CAUSE_H_
