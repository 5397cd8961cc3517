#include "fused_function.h"

#include <c10/util/Exception.h>

#include <mutex>
#include <unordered_map>

#include "registration.h"
#include "watch.h"

namespace gemops::adapter {

std::shared_ptr<gemops_function> FunctionFor(const std::string& text) {
  static auto& known =
      *new std::unordered_map<std::string, std::weak_ptr<gemops_function>>;
  static size_t size_after_sweep = 0;
  const std::lock_guard lock(StateMutex());
  // Sweeping only when the map has doubled takes constant time for each call.
  if (known.size() > 2 * size_after_sweep) {
    std::erase_if(known,
                  [](const auto& each) { return each.second.expired(); });
    size_after_sweep = known.size();
  }
  std::weak_ptr<gemops_function>& entry = known[text];
  if (std::shared_ptr<gemops_function> found = entry.lock()) return found;
  gemops_function* parsed = nullptr;
  TORCH_CHECK(gemops_fuse(text.c_str(), &parsed) == GEMOPS_OK,
              "gemops: ", gemops_last_error(), "\nThe function is:\n", text);
  const std::shared_ptr<gemops_function> made(parsed, gemops_function_destroy);
  entry = made;
  return made;
}

bool RunReported(const std::string& text, c10::Device device, int64_t bytes,
                 c10::function_ref<bool()> run) {
  std::unique_lock lock(StateMutex());
  Tally& tally = fused_functions[text];
  lock.unlock();
  const bool has_run =
      CanWatch(device) ? RunTimed(device, bytes, tally.findings, run) : run();
  lock.lock();
  tally.calls += has_run;
  fused_groups.calls += has_run;
  return has_run;
}

}  // namespace gemops::adapter
