// CUDA's back end. A kernel runs step by step, the first tier, until NVRTC has
// compiled it, which is the second.

#include "gemops/fuse/kernel/back_end.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/fixed_array.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/matvec/cuda/launch_config.h"
#include "gemops/fuse/cuda/kernel_cache.h"
#include "gemops/fuse/cuda/launch_config.h"
#include "gemops/fuse/cuda/reduce.h"
#include "gemops/fuse/cuda/source.h"
#include "gemops/fuse/kernel/tier_probe.h"

namespace gemops::fuse {
namespace {

using cuda::Launcher;

constexpr size_t kGeometryWords = sizeof(Geometry) / sizeof(int64_t);
static_assert(offsetof(Geometry, sizes) + sizeof(Geometry::sizes) ==
                  kGeometryWords * sizeof(int64_t),
              "Arguments would put a member in the padding");

// The Arguments of a generated body, as 8-byte words.
class ArgumentWords {
 public:
  // Those of a missing body.
  ArgumentWords() : words_(1) {}

  ArgumentWords(const KernelBody& body, const Geometry& geometry)
      : rank_(body.rank), words_(kGeometryWords) {
    std::memcpy(words_.data(), &geometry, sizeof(geometry));
    for (const Access* access : body.accesses) {
      nodes_.push_back(access->node);
      words_.push_back(access->offset);
      words_.insert(words_.end(), access->strides.begin(),
                    access->strides.end());
      // A reduction's totals have none.
      if (access->strides.empty()) words_.resize(words_.size() + rank_);
    }
    words_.insert(words_.end(), body.numbers.begin(), body.numbers.end());
    words_.push_back(0);
  }

  size_t size() const { return words_.size(); }

  // Writes them for one launch, and returns their end. The launch may have a
  // geometry of its own.
  int64_t* Write(const Launcher& launcher, Buffers buffers, int64_t* to,
                 const Geometry* geometry = nullptr) const {
    std::ranges::copy(words_, to);
    if (geometry != nullptr) std::memcpy(to, geometry, sizeof(Geometry));
    if (nodes_.empty()) return to + size();
    const int* const flags[] = {launcher.zero_division(), launcher.bad_index()};
    static_assert(offsetof(Geometry, bad_index) == sizeof(flags[0]));
    std::memcpy(to, static_cast<const void*>(flags), sizeof(flags));
    for (size_t at = kGeometryWords; const int node : nodes_) {
      if (node >= 0) to[at] += reinterpret_cast<intptr_t>(buffers[node]);
      at += 1 + rank_;
    }
    return to + size();
  }

 private:
  int rank_ = 0;
  std::vector<int> nodes_;  // Of each access, or -1 for an index.
  // They lack the flags, and the address of each access's node.
  std::vector<int64_t> words_;
};

// The second tier's function, or null while the first must run.
void* FindSpecialised(JitKernel* jit_kernel, Launcher& launcher) {
  if (tier_probe.holds_first_tier) return nullptr;
  void* function = jit_kernel != nullptr ? jit_kernel->Find(launcher) : nullptr;
  TierProbe::Set(function != nullptr ? tier_probe.ran_specialised
                                     : tier_probe.lacked_kernel);
  return function;
}

class FirstTier {
 public:
  explicit FirstTier(const Kernel& kernel) : kernel_(kernel), config_(kernel) {}

  absl::Status Run(const Stream& stream, Buffers buffers) const {
    const auto reduction = [&](const DenseReduction& slab) {
      return Reduce(Launcher::Of(stream), slab);
    };
    const ReductionLauncher launch_reduction = reduction;
    std::call_once(has_steps_, [&] { steps_.emplace(kernel_); });
    return steps_->Run(stream, buffers, &launch_reduction);
  }

  const Kernel& kernel() const { return kernel_; }

 private:
  absl::Status Reduce(Launcher& launcher, const DenseReduction& slab) const {
    const int64_t size = SizeOf(slab.dtype);
    const LaunchConfig config =
        config_.ForReduction(slab.traversal, slab.outer, slab.inner);
    const ReduceArguments args = {
        config.geometry,
        {{const_cast<std::byte*>(slab.elements), {size, slab.inner * size}},
         {slab.totals, {}}},
        {}};
    return launcher.LaunchKernel(
        ReduceKernel(slab.traversal, slab.reduce_op, slab.dtype, config.width),
        {config.blocks, config.threads}, &args);
  }

  const Kernel& kernel_;
  // Choosing slabs takes long, and most executables never need this tier.
  mutable std::once_flag has_steps_;
  mutable std::optional<Stepwise> steps_;
  const LaunchConfig config_;
};

class Tiers {
 public:
  Tiers(const Kernel& kernel, const Stream& stream) : first_(kernel) {
    const Kernel walked = TileForTranspose(kernel);
    const LaunchConfig config(walked);
    if (!config.fits) return;
    const KernelSource source(walked, config);
    config_ = config;
    words_ = ArgumentWords(*source.body, config.geometry);
    jit_kernel_ =
        JitKernel::Request(source, Launcher::Of(stream).architecture());
    can_share_ = jit_kernel_ != nullptr && config.walk == Traversal::kMap;
  }

  absl::Status Run(const Stream& stream, Buffers buffers) const {
    Launcher& launcher = Launcher::Of(stream);
    void* function = config_ ? FindSpecialised(jit_kernel_, launcher) : nullptr;
    if (function == nullptr) return first_.Run(stream, buffers);
    absl::FixedArray<int64_t, 128> words(words_.size());
    words_.Write(launcher, buffers, words.data());
    return launcher.LaunchLoaded(function, {config_->blocks, config_->threads},
                                 words.data());
  }

 private:
  friend class SharedLaunches;

  // The kernel that takes SharedArguments, or null if there can be none. The
  // first call asks for it.
  JitKernel* SharedKernel(const Launcher& launcher) const {
    if (!can_share_) return nullptr;
    if (jit_kernel_->shared == nullptr) {
      const Kernel walked = TileForTranspose(first_.kernel());
      jit_kernel_->shared = JitKernel::Request(
          KernelSource(walked, LaunchConfig(walked), /*is_shared=*/true),
          launcher.architecture());
    }
    return jit_kernel_->shared;
  }

  const FirstTier first_;
  std::optional<LaunchConfig> config_;  // Nothing if one launch cannot run it.
  ArgumentWords words_;
  JitKernel* jit_kernel_ = nullptr;
  bool can_share_ = false;
};

// Tiers as a CompiledKernel. It is a named type, and not a lambda, so that
// std::function::target can give the Tiers back.
struct RunTiers {
  absl::Status operator()(const Stream& stream, Buffers buffers) const {
    return tiers->Run(stream, buffers);
  }

  std::shared_ptr<const Tiers> tiers;
};

// Calls of kernels that have the same code.
class SharedLaunches {
 public:
  // What the calls of one SharedLaunches have in common.
  static const JitKernel* CodeOf(const Tiers& tiers) {
    return tiers.jit_kernel_;
  }

  void Add(const Tiers& tiers, const KernelCall& call) {
    calls_.push_back({&tiers, call.buffers, call.length});
  }

  // Asks for the kernel that the calls would share. Returns whether they will
  // run on the second tier, with that kernel or without it.
  bool Prepare(Launcher& launcher) {
    const Tiers& any = *calls_.front().tiers;
    JitKernel* shared =
        calls_.size() > 1 ? any.SharedKernel(launcher) : nullptr;
    if (shared == nullptr) {
      return calls_.front().length == 0 &&
             FindSpecialised(any.jit_kernel_, launcher) != nullptr;
    }
    function_ = FindSpecialised(shared, launcher);
    return function_ != nullptr;
  }

  absl::Status Run(const Stream& stream) const {
    for (absl::Span<const Call> left = calls_; !left.empty();) {
      GEMOPS_RETURN_IF_ERROR(function_ != nullptr
                                 ? LaunchLeading(Launcher::Of(stream), left)
                                 : RunFirst(stream, left));
    }
    return absl::OkStatus();
  }

 private:
  struct Call {
    const Tiers* tiers;
    Buffers buffers;
    int64_t length;  // As in KernelCall.
  };

  // These two queue calls from the front of `calls`, and remove them from it:
  // one call, or as many as fit one launch.

  static absl::Status RunFirst(const Stream& stream,
                               absl::Span<const Call>& calls) {
    const Call& first = calls.front();
    calls.remove_prefix(1);
    return first.tiers->Run(stream, first.buffers);
  }

  absl::Status LaunchLeading(Launcher& launcher,
                             absl::Span<const Call>& calls) const {
    const size_t call_words = calls.front().tiers->words_.size();
    const size_t most = MostSharedCalls(call_words * sizeof(int64_t));
    // As SharedArguments.
    std::vector<int64_t> words(most * (1 + call_words));
    std::fill_n(words.begin(), most, cuda::kMaxCount);
    int64_t* next = &words[most];
    int64_t blocks = 0;
    for (size_t i = 0; i < most && !calls.empty(); ++i) {
      const auto [tiers, buffers, length] = calls.front();
      const LaunchConfig config =
          length > 0 ? tiers->config_->ForLength(length) : *tiers->config_;
      if (blocks + config.blocks > cuda::kMaxCount) break;
      words[i] = blocks;
      blocks += config.blocks;
      next = tiers->words_.Write(launcher, buffers, next, &config.geometry);
      calls.remove_prefix(1);
    }
    return launcher.LaunchLoaded(function_, {blocks}, words.data());
  }

  std::vector<Call> calls_;
  void* function_ = nullptr;  // Null while each call needs its own launch.
};

// The first tier runs the prologue, the products and the epilogue in turn.
class ProductTiers {
 public:
  ProductTiers(const Products& products, AroundProducts inlined,
               const Stream& stream)
      : products_(products),
        config_(products.work,
                {.has_settled_weights = products.has_settled_weights,
                 .are_joined = inlined.epilogue != nullptr},
                Launcher::Of(stream)) {
    if (inlined.prologue == nullptr && inlined.epilogue == nullptr) return;
    const ProductsSource source(products, inlined);
    if (const Kernel* kernel = inlined.prologue) {
      prologue_.emplace(*kernel);
      prologue_words_ =
          ArgumentWords(*source.prologue, LaunchConfig(*kernel).geometry);
    }
    if (const Kernel* kernel = inlined.epilogue) {
      epilogue_.emplace(*kernel);
      epilogue_words_ =
          ArgumentWords(*source.epilogue,
                        LaunchConfig(*kernel, /*takes_packs=*/false).geometry);
    }
    jit_kernel_ =
        JitKernel::Request(source, Launcher::Of(stream).architecture());
  }

  absl::Status Run(const Stream& stream, Buffers buffers) const {
    Launcher& launcher = Launcher::Of(stream);
    matvec::Arguments arguments = config_.arguments;
    static_cast<matvec::Work&>(arguments) = products_.In(buffers);
    void* function = prologue_ || epilogue_
                         ? FindSpecialised(jit_kernel_, launcher)
                         : nullptr;
    if (function == nullptr) {
      if (prologue_) GEMOPS_RETURN_IF_ERROR(prologue_->Run(stream, buffers));
      GEMOPS_RETURN_IF_ERROR(
          matvec::Launch(arguments, products_.has_settled_weights, launcher));
      return epilogue_ ? epilogue_->Run(stream, buffers) : absl::OkStatus();
    }
    constexpr size_t kOwnWords = sizeof(arguments) / sizeof(int64_t);
    absl::FixedArray<int64_t, 256> words(kOwnWords + prologue_words_.size() +
                                         epilogue_words_.size());
    std::memcpy(words.data(), &arguments, sizeof(arguments));
    epilogue_words_.Write(
        launcher, buffers,
        prologue_words_.Write(launcher, buffers, &words[kOwnWords]));
    return launcher.LaunchLoaded(function, config_.grid, words.data());
  }

 private:
  const Products& products_;
  const matvec::LaunchConfig config_;
  std::optional<FirstTier> prologue_;
  std::optional<FirstTier> epilogue_;
  ArgumentWords prologue_words_;
  ArgumentWords epilogue_words_;
  JitKernel* jit_kernel_ = nullptr;
};

}  // namespace

bool AcceleratorHasFusedKernels() { return true; }

CompiledKernel CompileForAccelerator(const Kernel& kernel,
                                     const Stream& stream) {
  return RunTiers{std::make_shared<const Tiers>(kernel, stream)};
}

absl::Status RunTogetherOnAccelerator(const Stream& stream,
                                      absl::Span<const KernelCall> calls,
                                      bool needs_second_tier) {
  std::map<const JitKernel*, SharedLaunches> by_code;
  std::vector<KernelCall> precompiled;
  for (const KernelCall& call : calls) {
    if (const auto* run = call.kernel->target<RunTiers>()) {
      by_code[SharedLaunches::CodeOf(*run->tiers)].Add(*run->tiers, call);
    } else {
      precompiled.push_back(call);
    }
  }
  bool are_ready = true;
  for (auto& [code, shared] : by_code) {
    are_ready &= shared.Prepare(Launcher::Of(stream));
  }
  if (needs_second_tier && !are_ready) {
    return absl::CancelledError("a kernel has not been compiled");
  }
  for (const auto& [code, shared] : by_code) {
    GEMOPS_RETURN_IF_ERROR(shared.Run(stream));
  }
  for (const KernelCall& call : precompiled) {
    GEMOPS_RETURN_IF_ERROR((*call.kernel)(stream, call.buffers));
  }
  return absl::OkStatus();
}

CompiledKernel CompileForAccelerator(const Products& products,
                                     AroundProducts inlined,
                                     const Stream& stream) {
  return std::bind_front(
      &ProductTiers::Run,
      std::make_shared<const ProductTiers>(products, inlined, stream));
}

}  // namespace gemops::fuse
