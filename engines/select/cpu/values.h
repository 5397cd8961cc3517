#ifndef GEMOPS_ENGINES_SELECT_CPU_VALUES_H_
#define GEMOPS_ENGINES_SELECT_CPU_VALUES_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/select/work.h"

namespace gemops::select {

// Runs a sort that returns no indices. Its keys need no positions, so they are
// sorted where the values go.
absl::Status SortValuesOnCpu(const Stream& stream, const TopKWork& work);

}  // namespace gemops::select

#endif  // GEMOPS_ENGINES_SELECT_CPU_VALUES_H_
