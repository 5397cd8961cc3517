#include "replayer.h"

#include <atomic>
#include <cstdio>
#include <string>
#include <utility>

#include "capture.h"
#include "stretch_replayer.h"

namespace gemops::adapter {
namespace {

// An entry that no CUDA graph can hold.
class ObstacleNode final : public Node {
 public:
  ObstacleNode(const Entry& entry, std::string why, bool explains)
      : entry_(entry),
        why_(std::move(why)),
        explains_(explains && !entry.is_view) {}

  void Run(Slots& slots) const override {
    if (explains_ && explains_.exchange(false)) {
      std::fprintf(stderr, "not replayed: 1 call, as %s\n", why_.c_str());
    }
    entry_.Run(slots);
  }

 private:
  const Entry& entry_;
  const std::string why_;
  mutable std::atomic<bool> explains_;
};

// The stretches between obstacles, and the obstacles.
class Replayer final : public Node {
 public:
  Replayer(Entries entries, const ReplayOptions& options, const Entry* failed,
           const std::string& why) {
    const Entry* begin = entries.begin();
    const auto end_stretch = [&](const Entry* end) {
      if (begin == end) return;
      parts_.push_back(MakeStretchReplayer(Entries(begin, end), options));
    };
    for (const Entry& entry : entries) {
      if (entry.obstacle.empty() && &entry != failed) continue;
      end_stretch(&entry);
      parts_.push_back(std::make_unique<ObstacleNode>(
          entry, &entry == failed ? why : entry.obstacle, options.explains));
      begin = &entry + 1;
    }
    end_stretch(entries.end());
  }

  void Run(Slots& slots) const override {
    const GpuRun run;
    for (const std::unique_ptr<Node>& part : parts_) part->Run(slots);
  }

 private:
  std::vector<std::unique_ptr<Node>> parts_;
};

std::vector<bool> SlotSet(const c10::IValue& members, size_t slot_count) {
  std::vector<bool> set(slot_count);
  for (const int64_t slot : IntsOf(members)) set.at(slot) = true;
  return set;
}

}  // namespace

ReplayOptions::ReplayOptions(Fields fields, size_t slot_count)
    : gpu(fields[0].toDevice()),
      is_forced(fields[1].toBool()),
      explains(fields[2].toBool()),
      stationary(SlotSet(fields[3], slot_count)),
      saved_only(SlotSet(fields[4], slot_count)) {}

std::unique_ptr<Node> MakeReplayer(Entries entries,
                                   const ReplayOptions& options,
                                   const Entry* failed,
                                   const std::string& why) {
  return std::make_unique<Replayer>(entries, options, failed, why);
}

}  // namespace gemops::adapter
