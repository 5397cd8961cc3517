#include "stretch_replayer.h"

#include <ATen/SavedTensorHooks.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "arena.h"
#include "capture.h"
#include "cuda_graph_cache.h"
#include "donation.h"
#include "profile.h"
#include "recording.h"
#include "signature.h"
#include "streams.h"
#include "tensors.h"
#include "watch.h"

namespace gemops::adapter {
namespace {

// A replay takes the host about as long as this many calls.
constexpr int kLeastCalls = 5;
// About what the host spends on a call and its views.
constexpr double kHostSecondsPerCall = 8e-6;
// And on a tensor that a replay copies in or out.
constexpr double kHostSecondsPerCopy = 1e-6;
// About what a CUDA graph saves the GPU for each kernel.
constexpr double kSecondsBetweenKernels = 1e-6;
// The GPU bounds the entries if moving their bytes takes this many times the
// host's time. That only spares hopeless recordings; the graph cache times the
// others.
constexpr double kTrafficBound = 4;

// An input of up to so many bytes is copied, unless it is stationary.
constexpr size_t kSmallBytes = size_t{1} << 20;

// Recordings are paid for with credit, which counts the host's time in calls. A
// stretch starts with enough for 64. A replay earns the calls that it spares,
// and a usual run a sixteenth of its own. So a program whose calls never repeat
// for long takes at most about a sixteenth longer.
constexpr int kFreeRecordings = 64;
constexpr double kUsualRunEarns = 1.0 / 16;
double RecordingCost(int64_t calls) { return 400 + 4.0 * calls; }

constexpr size_t kMostSignatures = 1024;
constexpr int kMostArenaSizes = 6;
// A graph that leaves more of its arena unused is captured again in a smaller.
constexpr size_t kSpareBytes = size_t{32} << 20;

constexpr const char* kGpuBound = "the GPU bounds them";
constexpr const char* kNoRoom = "the GPU has too little memory to spare";

std::atomic<int64_t> recorded_count = 0;
std::atomic<int64_t> replayed_count = 0;

// Four sizes for each power of two, so that arenas fit one another's blocks.
size_t RoundArenaBytes(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) / step * step;
}

// PyTorch's allocator leaves gaps. It takes segments of 2 MiB for small
// tensors, and of at least 20 MiB for the others.
size_t GuessArenaBytes(const Profile& profile, size_t copied_bytes) {
  const size_t bytes = profile.peak + copied_bytes;
  const bool are_small = std::max(profile.largest, copied_bytes) < kSmallBytes;
  return RoundArenaBytes(bytes + bytes / 4 +
                         (are_small ? 4 : 24) * kSmallBytes);
}

const at::Tensor* TensorOnGpu(const c10::IValue& value) {
  if (!value.isTensor()) return nullptr;
  const at::Tensor& tensor = value.toTensor();
  return tensor.defined() && tensor.is_cuda() && tensor.numel() > 0 ? &tensor
                                                                    : nullptr;
}

int64_t CallsIn(Entries entries) {
  int64_t calls = 0;
  for (const Entry& entry : entries) calls += entry.calls;
  return calls;
}

// What is known of the calls that have one signature.
struct History {
  int calls = 0;
  std::optional<Profile> profile;
  // Libraries keep their plans for each thread, and cannot make them during a
  // capture. This thread has made them.
  std::thread::id last_usual_thread;
  // For each input, its address in the latest usual run, or null if it lay in
  // an arena; and whether it has changed between two such runs.
  std::vector<const void*> addresses;
  std::vector<bool> moves;
  // The hashes of the keys that have lacked a graph.
  std::unordered_set<size_t> missed_keys;
  // The arena's size without a donor, and with one. 0 until one is recorded.
  size_t arena_bytes[2] = {};
  std::vector<std::weak_ptr<CachedGraph>> graphs;
  std::string refusal;  // Why they are never replayed.
};

// One call's inputs, as a CUDA graph would find them.
struct Binding {
  std::vector<Placement> placements;
  const Arena* donor = nullptr;
  // The address and the storage offset of each that is used in place, and the
  // donor's address and size.
  std::vector<int64_t> key;
  size_t copied_bytes = 0;
};

class StretchReplayer final : public Node {
 public:
  StretchReplayer(Entries entries, const ReplayOptions& options)
      : stretch_(entries),
        options_(options),
        calls_(CallsIn(entries)),
        draws_(std::ranges::any_of(entries, &Entry::draws)) {}

  void Run(Slots& slots) const override {
    if (const Node* parts = parts_.load()) return parts->Run(slots);
    const c10::Stream stream =
        c10::impl::getDeviceGuardImpl(c10::kCUDA)->getStream(options_.gpu);
    thread_local Signature signature;
    const char* obstacle = ObstacleOn(stream);
    if (obstacle == nullptr && !Sign(stretch_, slots, stream, signature)) {
      obstacle = "an input is neither a number nor a plain tensor on the GPU";
    }
    if (obstacle != nullptr) return RunAsUsual(slots, obstacle);

    // A thread that finds the history in use does not wait for it.
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return RunAsUsual(slots, "another thread is running them");
    const std::shared_ptr<History> history = HistoryOf(signature);
    ++history->calls;
    Earn(kUsualRunEarns * calls_);
    std::string why = history->refusal;
    if (why.empty()) why = TryToReplay(*history, stream, slots);
    if (why.empty()) return;

    const bool has_loan = NoteAddresses(*history, slots);
    // Tensors that a replay has lent show that these sizes recur.
    const bool profiles = !history->profile && (history->calls > 1 || has_loan);
    lock.unlock();
    std::optional<Profile> profile;
    RunAsUsual(slots, why, profiles ? &profile : nullptr);
    if (!lock.try_lock()) return;
    history->last_usual_thread = std::this_thread::get_id();
    if (profile) history->profile = std::move(profile);
  }

 private:
  const char* ObstacleOn(c10::Stream stream) const {
    if (calls_ < (options_.is_forced ? 1 : kLeastCalls)) {
      return "so few would gain nothing";
    }
    if (IsAnyThreadCapturing()) return "another thread is recording";
    if (watch != Watch::kOff) return "each op is being timed";
    const gemops_stream* ours = CurrentStream(options_.gpu);
    if (ours == nullptr) return WhyUnavailable(options_.gpu);
    if (!HasCudaGraphs()) {
      return "gemops does not know this PyTorch's CUDA graphs";
    }
    if (gemops_stream_is_capturing(ours)) {
      return "the program is capturing them";
    }
    // All graphs may read their place in the generator from one tensor.
    if (draws_ && stream != c10::Stream(c10::Stream::DEFAULT, options_.gpu)) {
      return "they draw random numbers on a side stream";
    }
    return nullptr;
  }

  void RunAsUsual(Slots& slots, std::string_view why,
                  std::optional<Profile>* profile = nullptr) const {
    if (options_.explains && calls_ > 0) {
      Explain(c10::str("not replayed: ", calls_, " calls, as ", why));
    }
    if (profile != nullptr) {
      *profile = RunProfiled(stretch_, options_.saved_only, slots);
      return;
    }
    for (const Entry& entry : stretch_.entries) entry.Run(slots);
  }

  void Earn(double calls) const {
    credit_ =
        std::min(credit_ + calls, kFreeRecordings * RecordingCost(calls_));
  }

  void Explain(const std::string& line) const {
    const std::lock_guard lock(explained_mutex_);
    if (explained_.insert(line).second) {
      std::fprintf(stderr, "%s\n", line.c_str());
    }
  }

  std::shared_ptr<History> HistoryOf(const Signature& signature) const {
    const auto found = histories_.find(signature);
    if (found != histories_.end()) return found->second;
    if (histories_.size() >= kMostSignatures) {
      std::erase_if(histories_, [](const auto& each) {
        return std::ranges::all_of(each.second->graphs,
                                   &std::weak_ptr<CachedGraph>::expired);
      });
      if (histories_.size() >= kMostSignatures / 2) histories_.clear();
    }
    return histories_[signature] = std::make_shared<History>();
  }

  // Returns whether an input lies in an arena.
  bool NoteAddresses(History& history, const Slots& slots) const {
    history.addresses.resize(stretch_.inputs.size());
    history.moves.resize(stretch_.inputs.size());
    bool has_loan = false;
    for (size_t i = 0; i < stretch_.inputs.size(); ++i) {
      const at::Tensor* tensor = TensorOnGpu(slots[stretch_.inputs[i]]);
      if (tensor == nullptr) continue;
      const bool is_lent = Arena::LenderOf(tensor->storage()) != nullptr;
      const void* address = is_lent ? nullptr : AddressOf(*tensor);
      const void* before = std::exchange(history.addresses[i], address);
      if (before && address && before != address) history.moves[i] = true;
      has_loan |= is_lent;
    }
    return has_loan;
  }

  Binding Bind(const History& history, const Slots& slots) const {
    Binding binding;
    binding.placements.resize(stretch_.inputs.size(), Placement::kNone);
    binding.key.reserve(2 * stretch_.inputs.size());
    for (size_t i = 0; i < stretch_.inputs.size(); ++i) {
      const int64_t slot = stretch_.inputs[i];
      const at::Tensor* tensor = TensorOnGpu(slots[slot]);
      if (tensor == nullptr) continue;
      const bool must_stay = history.profile->must_stay[i];
      // A lazy clone gets its own memory here, as it would at a write.
      if (must_stay) tensor->mutable_data_ptr();
      if (must_stay || options_.stationary[slot] ||
          Arena::LenderOf(tensor->storage()) != nullptr ||
          (!history.moves[i] && SpanOf(*tensor) > kSmallBytes)) {
        binding.placements[i] = Placement::kInPlace;
        binding.key.push_back(reinterpret_cast<intptr_t>(AddressOf(*tensor)));
        binding.key.push_back(tensor->storage_offset());
      } else {
        binding.placements[i] = Placement::kCopied;
        binding.key.push_back(0);
        binding.copied_bytes += SpanOf(*tensor);
      }
    }
    binding.donor = FindDonor(slots, stretch_.spent);
    if (const Arena* donor = binding.donor) {
      binding.key.push_back(reinterpret_cast<intptr_t>(donor->data()));
      binding.key.push_back(static_cast<int64_t>(donor->bytes()));
    }
    return binding;
  }

  // Returns why it did not replay, or an empty string if it did.
  std::string TryToReplay(History& history, c10::Stream stream,
                          Slots& slots) const {
    if (!history.profile) return "their sizes have not yet come twice";
    if (!DispatchesPlainly()) return "a dispatch mode or a transform is active";
    const c10::DeviceGuard guard(options_.gpu);
    ReplayStreams& streams = ReplayStreams::For(stream);
    if (ReplayIfRecorded(history, streams, slots)) return {};
    if (!history.refusal.empty()) return history.refusal;
    // What has moved since the last usual run is copied from now on.
    const bool has_loan = NoteAddresses(history, slots);
    std::string why = Record(history, streams, slots, has_loan);
    if (!why.empty() || ReplayIfRecorded(history, streams, slots)) return why;
    return "their memory has moved";
  }

  bool ReplayIfRecorded(History& history, const ReplayStreams& streams,
                        Slots& slots) const {
    const Binding binding = Bind(history, slots);
    std::shared_ptr<Arena> arena;
    for (const std::weak_ptr<CachedGraph>& each : history.graphs) {
      const std::shared_ptr<CachedGraph> graph = each.lock();
      if (graph == nullptr || graph->key != binding.key ||
          !graph->HasTheCurrentGenerator()) {
        continue;
      }
      if (arena == nullptr || arena->bytes() != graph->arena_bytes) {
        arena = nullptr;
        arena = Arena::Allocate(streams, graph->arena_bytes);
      }
      if (arena == nullptr) break;
      if (graph->arena != arena->data()) continue;
      if (!options_.is_forced && graph->IsGpuBound()) {
        history.refusal = kGpuBound;
        history.graphs.clear();
        return false;
      }
      // A hook for saved tensors shows them to the program.
      const bool lends =
          at::SavedTensorDefaultHooks::get_tls_state().stack.empty();
      graph->recording.Replay(stretch_, slots, *arena, lends,
                              [&] { graph->Launch(streams.program); });
      Earn(calls_);
      ++replayed_count;
      return true;
    }
    // If PyTorch keeps taking the arena back, asking for it only wastes time.
    // But while others are on loan, it is expected at another address.
    if (arena != nullptr && credit_ < RecordingCost(calls_) &&
        std::cmp_equal(Arena::BytesHeld(), arena->bytes())) {
      history.graphs.clear();
    }
    return false;
  }

  // Null if replay should save time.
  const char* WhyNoGain(const Profile& profile, const Binding& binding) const {
    if (bytes_per_second_ == 0) {
      bytes_per_second_ = BytesPerSecond(options_.gpu);
    }
    const double on_host = calls_ * kHostSecondsPerCall;
    const double on_gpu = profile.traffic / bytes_per_second_;
    if (on_gpu > kTrafficBound * on_host) return kGpuBound;
    const size_t copies =
        std::ranges::count(binding.placements, Placement::kCopied) +
        profile.copied_count;
    const double gained =
        std::max(on_host - on_gpu, 0.0) + calls_ * kSecondsBetweenKernels;
    const double lost =
        2.0 * (binding.copied_bytes + profile.copied_bytes) / bytes_per_second_;
    if (lost > gained || copies * kHostSecondsPerCopy > on_host) {
      return "copying their inputs and results would cost more than it gains";
    }
    return nullptr;
  }

  // Returns why it did not record, or an empty string if it did.
  std::string Record(History& history, ReplayStreams& streams,
                     const Slots& slots, bool has_loan) const {
    const Binding binding = Bind(history, slots);
    const char* const no_gain =
        options_.is_forced ? nullptr : WhyNoGain(*history.profile, binding);
    // There may be less to copy later, once the forward pass is replayed.
    if (no_gain == kGpuBound) history.refusal = no_gain;
    if (no_gain != nullptr) return no_gain;
    if (history.missed_keys.size() >= kMostSignatures) {
      history.missed_keys.clear();
    }
    const bool is_new =
        history.missed_keys.insert(HashSignature()(binding.key)).second;
    if (is_new && history.arena_bytes[0] > 0 && !has_loan &&
        !options_.is_forced) {
      return "their inputs' addresses have not yet come twice";
    }
    if (credit_ < RecordingCost(calls_)) {
      return "their sizes or addresses keep changing";
    }
    if (history.last_usual_thread != std::this_thread::get_id()) {
      return "they last ran on another thread";
    }
    int are_ready = 0;
    gemops_load_kernels(CurrentStream(options_.gpu), &are_ready);
    if (!are_ready) return "fused kernels are still being compiled";

    credit_ -= RecordingCost(calls_);
    EvictGraphs();
    size_t& known_bytes = history.arena_bytes[binding.donor != nullptr];
    size_t bytes = known_bytes > 0 ? known_bytes
                                   : GuessArenaBytes(*history.profile,
                                                     binding.copied_bytes);
    for (int attempt = 0; attempt < kMostArenaSizes; ++attempt) {
      std::optional<Recording> recording;
      const Entry* running = nullptr;
      Donation donation(binding.donor);
      Captured captured =
          Capture(streams, bytes, donation, [&](std::byte* arena) {
            recording.emplace(stretch_, slots, binding.placements,
                              options_.saved_only, arena, bytes, donation,
                              running);
          });
      switch (captured.outcome) {
        case Captured::kDone:
          if (bytes - captured.used_bytes > kSpareBytes &&
              attempt + 1 < kMostArenaSizes) {
            bytes = std::max(captured.used_bytes, 2 * kSmallBytes);
            break;
          }
          known_bytes = bytes;
          std::erase_if(history.graphs,
                        [](auto& each) { return each.expired(); });
          history.graphs.push_back(CacheGraph(std::make_shared<CachedGraph>(
              std::move(captured.graph), *std::move(recording), binding.key,
              captured.arena, bytes,
              draws_ ? std::optional(options_.gpu) : std::nullopt, lifetime_)));
          ++recorded_count;
          if (options_.explains) {
            Explain(c10::str("replayed: ", calls_,
                             " calls, as one CUDA graph in ",
                             bytes / kSmallBytes, " MiB"));
          }
          return {};
        case Captured::kBusy:
          return "another thread is using the GPU";
        case Captured::kNoRoom:
          if (Arena::BytesHeld() == 0) history.graphs.clear();
          return kNoRoom;
        case Captured::kOverflow:
          bytes = RoundArenaBytes(bytes + bytes / 2 + 20 * kSmallBytes);
          break;
        case Captured::kFailed:
          history.refusal = "their capture failed: " + captured.error;
          if (running != nullptr) SplitAround(*running, history.refusal);
          return history.refusal;
      }
    }
    return history.refusal = kNoRoom;
  }

  void SplitAround(const Entry& entry, const std::string& why) const {
    if (owned_parts_ != nullptr) return;
    owned_parts_ = MakeReplayer(stretch_.entries, options_, &entry, why);
    parts_ = owned_parts_.get();
  }

  const Stretch stretch_;
  const ReplayOptions& options_;
  const int64_t calls_;
  const bool draws_;
  // The graph cache drops this stretch's graphs once this has gone.
  const std::shared_ptr<void> lifetime_ = std::make_shared<char>();

  // What runs in place of this, once a capture has failed at one entry.
  mutable std::atomic<const Node*> parts_ = nullptr;

  mutable std::mutex mutex_;  // For the next four.
  mutable std::unordered_map<Signature, std::shared_ptr<History>, HashSignature>
      histories_;
  mutable double credit_ = kFreeRecordings * RecordingCost(calls_);
  mutable double bytes_per_second_ = 0;
  mutable std::unique_ptr<Node> owned_parts_;

  mutable std::mutex explained_mutex_;
  mutable std::set<std::string> explained_;
};

}  // namespace

std::unique_ptr<Node> MakeStretchReplayer(Entries entries,
                                          const ReplayOptions& options) {
  return std::make_unique<StretchReplayer>(entries, options);
}

void ResetReplayCounts() { recorded_count = replayed_count = 0; }

// Fills in the fields of gemops.ReplayCounts.
extern "C" [[gnu::visibility("default")]] void GemopsCountReplays(
    int64_t* counts) {
  counts[0] = recorded_count;
  counts[1] = replayed_count;
  counts[2] = Arena::BytesHeld();
}

}  // namespace gemops::adapter
