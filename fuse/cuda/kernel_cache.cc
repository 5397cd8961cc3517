#include "gemops/fuse/cuda/kernel_cache.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/fuse/cuda/nvrtc.h"
#include "gemops/fuse/fork.h"
#include "gemops/fuse/fused.h"

namespace gemops::fuse {

class KernelCache {
 public:
  static KernelCache& Get() { return *current_; }

  // A forked child has none of the workers, and its copy of the cache may be
  // locked for ever. So it leaves that one, and starts with an empty one.
  static void Open() {
    auto* const opened = new KernelCache;
    opened->inherited_ = current_;
    current_ = opened;
  }

  JitKernel* Request(const Source& source, int architecture) {
    CloseBeforeExit();
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] =
        kernels_.try_emplace({source.text, architecture});
    if (!is_new) return &entry->second;
    if (kernels_.size() > kMostKernels) {
      kernels_.erase(entry);
      ++counts_.failed;
      counts_.latest_failure =
          absl::StrCat("a process keeps at most ", kMostKernels, " kernels");
      return nullptr;
    }
    entry->second.name_ = source.kernel_name;
    queue_.push_back(&*entry);
    const int most = std::clamp<int>(std::thread::hardware_concurrency() / 2, 1,
                                     kMostThreads);
    if (workers_ < most) StartWorker();
    return &entry->second;
  }

  KernelCounts Wait() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return workers_ == 0; });
    return counts_;
  }

  bool LoadAll(cuda::Launcher& launcher) {
    std::vector<JitKernel*> compiled;
    bool is_idle = false;
    {
      const std::lock_guard lock(mutex_);
      is_idle = workers_ == 0;
      for (auto& [key, kernel] : kernels_) {
        if (kernel.awaits_loading_ && key.second == launcher.architecture()) {
          compiled.push_back(&kernel);
        }
      }
    }
    for (JitKernel* kernel : compiled) kernel->Find(launcher);
    return is_idle;
  }

  void CountFailure(const absl::Status& error) {
    const std::lock_guard lock(mutex_);
    ++counts_.failed;
    counts_.latest_failure = error.message();
  }

 private:
  using Kernels = std::map<std::pair<std::string, int>, JitKernel>;

  static constexpr int kMostThreads = 8;

  // NVRTC crashes if its statics are destroyed while it runs, and it makes some
  // as it goes. The exiting thread's own variables go before any of those.
  static void CloseBeforeExit() {
    struct Closer {
      ~Closer() { Close(); }
    };
    if (syscall(SYS_gettid) == getpid()) {
      [[maybe_unused]] static thread_local const Closer closer;
    }
  }

  static void Close() {
    KernelCache& cache = Get();
    cache.is_closed_ = true;
    cache.Wait();
  }

  // Without a thread, the groups stay on the first tier.
  void StartWorker() try {
    std::thread([this] { Work(); }).detach();
    ++workers_;
  } catch (const std::system_error& error) {
    counts_.latest_failure = error.what();
  }

  // A child that was forked in the middle of this would hang or crash when it
  // exits, and NVRTC's static variables are destroyed.
  absl::StatusOr<Cubin> CompileBetweenForks(const std::string& source,
                                            int architecture) const {
    const ForkBlocker blocker;
    absl::StatusOr<Cubin> cubin = Compile(source, architecture);
    // For a process whose main thread never asks for a kernel.
    if (!is_closed_) std::atexit(Close);
    return cubin;
  }

  void Work() {
    std::unique_lock lock(mutex_);
    while (!queue_.empty() && !is_closed_) {
      auto& [key, kernel] = *queue_.front();
      queue_.pop_front();
      lock.unlock();
      absl::StatusOr<Cubin> cubin = CompileBetweenForks(key.first, key.second);
      if (!cubin.ok()) CountFailure(cubin.status());
      lock.lock();
      if (!cubin.ok()) continue;
      ++(cubin->was_cached ? counts_.cached : counts_.compiled);
      kernel.cubin_ = std::move(cubin->bytes);
      kernel.awaits_loading_ = true;
    }
    if (--workers_ == 0) idle_.notify_all();
  }

  static inline KernelCache* current_ = nullptr;

  // The parent's, whose kernels the child's plans still point to.
  const KernelCache* inherited_ = nullptr;
  std::atomic<bool> is_closed_ = false;
  std::mutex mutex_;
  std::condition_variable idle_;
  Kernels kernels_;
  std::deque<Kernels::value_type*> queue_;
  int workers_ = 0;
  KernelCounts counts_;
};

namespace {

// Its priority puts it before the static initialisers of a program that links
// the library statically, which may call fused functions.
[[gnu::constructor(101)]] void OpenKernelCache() {
  KernelCache::Open();
  pthread_atfork(nullptr, nullptr, KernelCache::Open);
}

}  // namespace

JitKernel* JitKernel::Request(const Source& source, int architecture) {
  return KernelCache::Get().Request(source, architecture);
}

void* JitKernel::Find(cuda::Launcher& launcher) {
  if (awaits_loading_ && !launcher.IsCapturing() &&
      awaits_loading_.exchange(false)) {
    // The driver keeps its own copy.
    const std::string cubin = std::move(cubin_);
    const absl::StatusOr<void*> kernel =
        launcher.Load(cubin.data(), name_.c_str());
    if (!kernel.ok()) KernelCache::Get().CountFailure(kernel.status());
    kernel_ = kernel.value_or(nullptr);
  }
  return kernel_;
}

KernelCounts WaitForKernels() { return KernelCache::Get().Wait(); }

bool LoadKernels(const Stream& stream) {
  return stream.device().is_cpu() ||
         KernelCache::Get().LoadAll(cuda::Launcher::Of(stream));
}

}  // namespace gemops::fuse
