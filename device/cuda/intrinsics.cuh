// NVIDIA's intrinsics and PTX instructions, each behind a thin wrapper. A port
// to another GPU that compiles CUDA C++ starts by replacing this file.
//
// NVRTC compiles this header too, so it includes only the standard headers that
// fuse/cuda/standard.cuh stands in for. Host compilers see only the constants.

#ifndef GEMOPS_DEVICE_CUDA_INTRINSICS_CUH_
#define GEMOPS_DEVICE_CUDA_INTRINSICS_CUH_

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace gemops::cuda {

// The number of threads, or lanes, in a warp.
inline constexpr int kWarpShift = 5;
inline constexpr int kWarp = 1 << kWarpShift;

// Code compiled for this architecture or a later one waits in
// AwaitPriorKernel(). Older code, which a new GPU can run from PTX, does not.
inline constexpr int kFirstAwaitingArchitecture = 90;

#ifdef __CUDACC__

// The architecture being compiled for: 90 for sm_90, and 0 in the host's pass.
#ifdef __CUDA_ARCH__
inline constexpr int kArchitecture = __CUDA_ARCH__ / 10;
#else
inline constexpr int kArchitecture = 0;
#endif

inline constexpr bool kHasCacheHints = kArchitecture >= 80;
inline constexpr bool kHasNaNMinMax = kArchitecture >= 80;
inline constexpr bool kHasClusters = kArchitecture >= 90;
inline constexpr bool kHasBulkPrefetch = kArchitecture >= 90;

// Warps. Every lane of the warp must call each function of this section.

inline constexpr uint32_t kAllLanes = ~0U;

// A value as the 32-bit registers that hold it.
template <class T>
struct WordsOf {
  static_assert(sizeof(T) % sizeof(uint32_t) == 0);
  static constexpr int kCount = sizeof(T) / sizeof(uint32_t);

  uint32_t word[kCount];
};

// Replaces each 32-bit word of a trivially copyable value with `f(word)`.
template <class T, class Function>
__device__ __forceinline__ T MapWords(T value, Function f) {
  WordsOf<T> words;
  memcpy(&words, &value, sizeof(T));
#pragma unroll
  for (uint32_t& word : words.word) word = f(word);
  memcpy(static_cast<void*>(&value), &words, sizeof(T));
  return value;
}

// Waits for the warp's lanes, and makes their writes visible to each other.
__device__ __forceinline__ void SyncWarp() { __syncwarp(); }

// Whether `holds` is true in every lane.
__device__ __forceinline__ bool WarpAll(bool holds) {
  return __all_sync(kAllLanes, holds);
}

// The `value` of lane `lane % kWarp`.
template <class T>
__device__ __forceinline__ T Shuffle(const T& value, uint32_t lane) {
  return MapWords(value, [lane](uint32_t word) {
    return __shfl_sync(kAllLanes, word, static_cast<int>(lane));
  });
}

// The `value` of the lane whose number is this lane's xor `distance`.
template <class T>
__device__ __forceinline__ T ShuffleXor(const T& value, uint32_t distance) {
  if constexpr (std::is_arithmetic_v<T>) {
    return __shfl_xor_sync(kAllLanes, value, static_cast<int>(distance));
  } else {
    return MapWords(value, [distance](uint32_t word) {
      return __shfl_xor_sync(kAllLanes, word, static_cast<int>(distance));
    });
  }
}

// The order of a butterfly's steps, which decides how a float sum rounds, and
// whether they are unrolled or make a loop.
enum class Butterfly : uint8_t {
  kHalving,  // Distances width / 2, ..., 2, 1, without a branch.
  kHalvingLoop,
  kDoubling,  // Distances 1, 2, ..., width / 2.
  kDoublingLoop,
};

// Reduces `value` over each aligned group of `width` lanes, by calling
// `combine(own, other)`. If that is commutative, all of a group's lanes get the
// same bits. With a `stride`, only lanes that are a multiple of it apart are
// combined. Both numbers are powers of two up to kWarp, the same in every lane.
//
// T is trivially copyable. It may overload ShuffleXor to leave out its padding.
template <Butterfly kSteps = Butterfly::kHalving, class T, class Combine>
__device__ __forceinline__ T WarpReduce(T value, Combine combine,
                                        uint32_t width = kWarp,
                                        uint32_t stride = 1) {
  if constexpr (kSteps == Butterfly::kHalving) {
#pragma unroll
    for (uint32_t distance = kWarp / 2; distance >= stride; distance /= 2) {
      const T other = ShuffleXor(value, distance);
      if (distance < width) value = combine(value, other);
    }
  } else if constexpr (kSteps == Butterfly::kHalvingLoop) {
#pragma unroll 1
    for (uint32_t distance = width / 2; distance >= stride; distance /= 2) {
      value = combine(value, ShuffleXor(value, distance));
    }
  } else if constexpr (kSteps == Butterfly::kDoubling) {
#pragma unroll
    for (uint32_t distance = stride; distance < kWarp; distance *= 2) {
      if (distance < width) value = combine(value, ShuffleXor(value, distance));
    }
  } else {
#pragma unroll 1
    for (uint32_t distance = stride; distance < width; distance *= 2) {
      value = combine(value, ShuffleXor(value, distance));
    }
  }
  return value;
}

// The least unsigned `value` in each aligned group of `width` lanes.
template <class T>
__device__ __forceinline__ T WarpMin(T value, uint32_t width) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == 4) {
    if (width == kWarp) return __reduce_min_sync(kAllLanes, value);
  }
#endif
  return WarpReduce<Butterfly::kDoubling>(
      value, [](T a, T b) { return b < a ? b : a; }, width);
}

// Dependent launch.

// Kernels are launched so that they may start while the one before them is
// still running, which hides most of a launch's latency. This waits until that
// one's writes are visible, so it must come before any use of global memory.
__device__ __forceinline__ void AwaitPriorKernel() {
  if constexpr (kArchitecture >= kFirstAwaitingArchitecture) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
  }
}

// Global memory and its caches.

// The 32-bit address that PTX uses for a pointer into shared memory.
__device__ __forceinline__ uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts fetching into the L2 cache, without taking a register.
__device__ __forceinline__ void Prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Starts fetching `bytes` into the L2 cache. Both arguments are multiples of
// 16. Needs kHasBulkPrefetch.
__device__ __forceinline__ void PrefetchBulk(uintptr_t address,
                                             uint32_t bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address),
               "r"(bytes));
}

// Loads a value that will not be read again, so the caches may drop it first.
template <class T>
__device__ __forceinline__ T LoadStreaming(const T* from) {
  return __ldcs(from);
}

// A hint for the next two functions: whether the L2 cache should evict what
// they read before anything else. All three need kHasCacheHints.
__device__ __forceinline__ uint64_t EvictionHint(bool evicts_first) {
  uint64_t first;
  uint64_t normal;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
  return evicts_first ? first : normal;
}

// Loads 16 aligned bytes of global memory.
__device__ __forceinline__ uint4 LoadWithHint(const void* from, uint64_t hint) {
  uint4 v;
  asm volatile("ld.global.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(from), "l"(hint));
  return v;
}

// Starts copying 16 aligned bytes from global to shared memory, as
// __pipeline_memcpy_async does.
__device__ __forceinline__ void CopyAsyncWithHint(const void* from, void* to,
                                                  uint64_t hint) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;"
               :
               : "r"(SharedAddress(to)), "l"(from), "l"(hint)
               : "memory");
}

// Each of these adds a 16-byte vector to global memory, atomically for each
// element. They need sm_90.
#define GEMOPS_ATOMIC_ADD(Name, type)                                        \
  __device__ __forceinline__ void Name(void* to, uint4 terms) {              \
    asm volatile("red.global.add" type " [%0], {%1, %2, %3, %4};" ::"l"(to), \
                 "r"(terms.x), "r"(terms.y), "r"(terms.z), "r"(terms.w)      \
                 : "memory");                                                \
  }
GEMOPS_ATOMIC_ADD(AtomicAddFloat16x8, ".noftz.v4.f16x2")
GEMOPS_ATOMIC_ADD(AtomicAddBFloat16x8, ".noftz.v4.bf16x2")
GEMOPS_ATOMIC_ADD(AtomicAddFloat32x4, ".v4.f32")
#undef GEMOPS_ATOMIC_ADD

// Clusters. These need kHasClusters. An address is one from SharedAddress(),
// and an mbarrier is a uint64_t in shared memory.

// The two halves of a barrier for all threads of the cluster. Arriving orders
// no memory accesses.
__device__ __forceinline__ void ClusterArrive() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
__device__ __forceinline__ void ClusterWait() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

// The same address in the shared memory of the cluster's block number `block`.
__device__ __forceinline__ uint32_t AddressInBlock(uint32_t address,
                                                   uint32_t block) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
  return address;
}

// Sets up an mbarrier for one arrival in each phase, visibly to the cluster.
__device__ __forceinline__ void InitMbarrier(uint32_t mbarrier) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;"
      "fence.mbarrier_init.release.cluster;" ::"r"(mbarrier)
      : "memory");
}

// Stores a word in any block of the cluster, and counts its bytes on an
// mbarrier of that block.
__device__ __forceinline__ void StoreAsync(uint32_t address, uint32_t word,
                                           uint32_t mbarrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 "
      "[%0], %1, [%2];" ::"r"(address),
      "r"(word), "r"(mbarrier)
      : "memory");
}

// Arrives at an mbarrier, whose phase then ends once it has counted `bytes`.
__device__ __forceinline__ void ArriveExpecting(uint32_t mbarrier,
                                                uint32_t bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(mbarrier),
      "r"(bytes)
      : "memory");
}

// Waits for the end of an mbarrier's even (0) or odd (1) phase.
__device__ __forceinline__ void AwaitPhase(uint32_t mbarrier, uint32_t parity) {
  uint32_t done = 0;
  while (done == 0) {  // NOLINT(bugprone-infinite-loop): the asm sets it.
    asm volatile(
        "{ .reg .pred p;"
        "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
        "selp.b32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(mbarrier), "r"(parity)
        : "memory");
  }
}

// Arithmetic.

// The greater or the lesser value, or NaN if either is. Needs kHasNaNMinMax.
__device__ __forceinline__ float MaxPropagatingNaN(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ __forceinline__ float MinPropagatingNaN(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// 1 / a, within 1 ULP. Denormals are flushed to zero.
__device__ __forceinline__ float ApproximateReciprocal(float a) {
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(a));
  return reciprocal;
}

// 2^a, within 2 ULP. Denormals are flushed to zero.
__device__ __forceinline__ float ApproximateExp2(float a) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}

// Hints to the compiler.

// Hides how a value was computed, so that the compiler keeps it in a register
// as it is. It neither computes it again nor reuses what it derived from it.
__device__ __forceinline__ void MakeOpaque(uint32_t& word) {
  asm volatile("" : "+r"(word));
}

// MakeOpaque for a pointer, which must point into global memory.
template <class T>
__device__ __forceinline__ void MakeOpaqueGlobal(T*& pointer) {
  asm volatile("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
}

// Ends the calling thread.
__device__ __forceinline__ void ExitThread() {
  asm volatile("exit;");
  __builtin_unreachable();
}

#endif  // __CUDACC__

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_INTRINSICS_CUH_
