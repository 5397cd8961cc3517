// What Python calls, through ctypes and from any thread. The stack of
// selections is kept here, where Ctrl-C cannot stop a change half way.

#include <c10/util/Exception.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

#include "all_overloads.h"
#include "pytorch_times.h"
#include "stretch_replayer.h"

namespace gemops::adapter {
namespace {

// A selection has a '1' or a '0' for each overload, and then a serial number
// that tells it from equal ones. The latest selection is the one in effect.
using Selections = std::vector<std::string>;
Selections& selections = *new Selections;

// Changes the selections and puts them into effect. Python could not undo a
// change that raised, so an overload that fails is only left to PyTorch.
template <class Change>
void ChangeSelections(Change change) noexcept {
  const auto attempt = [](auto step) {
    try {
      step();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "gemops leaves ops to PyTorch: %s\n", error.what());
    }
  };
  const std::lock_guard lock(StateMutex());
  attempt(change);
  for (size_t i = 0; i < Overloads().size(); ++i) {
    attempt([i] {
      Overloads()[i]->SetTakenOver(!selections.empty() &&
                                   selections.back()[i] == '1');
    });
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

struct GemopsOverloadInfo {
  const char* op;
  const char* name;
  int64_t handled;
  int64_t fallback;
  char reason[1024];
  double seconds;
  int64_t cpu_bytes;
  int64_t gpu_bytes;
  int64_t verified;
  int64_t differing;
  char difference[1024];
};

void GemopsPushSelection(const char* selection) {
  ChangeSelections([&] { selections.emplace_back(selection); });
}

void GemopsPopSelection() {
  ChangeSelections([] {
    if (!selections.empty()) selections.pop_back();
  });
}

// Threads need not leave their blocks in order.
void GemopsRemoveSelection(const char* selection) {
  ChangeSelections([&] {
    const auto last =
        std::find(selections.rbegin(), selections.rend(), selection);
    if (last != selections.rend()) selections.erase(last.base() - 1);
  });
}

bool GemopsIsEnabled() {
  const std::lock_guard lock(StateMutex());
  return !selections.empty() &&
         selections.back().find('1') < Overloads().size();
}

// PyTorch's ops are not timed while verifying, as they would include the
// trials.
void GemopsWatch(bool verifies) {
  watch = verifies ? Watch::kVerify : Watch::kTime;
  if (!verifies) TimePyTorchOps();
}

// Calls `visit` for each fused function, or else for each of PyTorch's ops.
// Returns false if out of memory.
bool GemopsVisitTallies(bool of_fused,
                        void (*visit)(const char* name, int64_t calls,
                                      double seconds, int64_t cpu_bytes,
                                      int64_t gpu_bytes)) try {
  std::unique_lock lock(StateMutex());
  SettleTimes();
  const Tallies tallies = of_fused ? fused_functions : pytorch_ops;
  lock.unlock();
  for (const auto& [name, tally] : tallies) {
    const Findings& findings = tally.findings;
    visit(name.c_str(), tally.calls, findings.seconds, findings.cpu_bytes,
          findings.gpu_bytes);
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

int GemopsOverloadCount() { return static_cast<int>(Overloads().size()); }

// Index -1 stands for all fused groups, without their times and bytes. Returns
// false if out of memory.
bool GemopsDescribeOverload(int index, GemopsOverloadInfo* info) try {
  Overload::Stats stats = {};
  if (index < 0) {
    const std::lock_guard lock(StateMutex());
    stats.findings = fused_groups.findings;
    *info = {"fused groups", "fused groups", fused_groups.calls};
  } else {
    const Overload& overload = *Overloads()[index];
    stats = overload.stats();
    *info = {overload.op(), overload.name().c_str(), stats.handled,
             stats.fallbacks};
  }
  stats.latest_fallback_reason.copy(info->reason, sizeof(info->reason) - 1);
  const Findings& findings = stats.findings;
  info->seconds = findings.seconds;
  info->cpu_bytes = findings.cpu_bytes;
  info->gpu_bytes = findings.gpu_bytes;
  info->verified = findings.verified;
  info->differing = findings.differing;
  findings.first_difference.copy(info->difference,
                                 sizeof(info->difference) - 1);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void GemopsResetStats() {
  for (Overload* overload : Overloads()) overload->ResetStats();
  ResetReplayCounts();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace gemops::adapter
