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
inline constexpr bool kHasAsyncCopies = kArchitecture >= 80;
inline constexpr bool kHasPairFma = kArchitecture >= 80;
inline constexpr bool kHasFloat8 = kArchitecture >= 89;
inline constexpr bool kHasBulkCopies = kArchitecture >= 90;
inline constexpr bool kHasClusters = kArchitecture >= 90;
inline constexpr bool kHasBulkPrefetch = kArchitecture >= 90;

// A thread's place in its block. Tensor cores see a warp as 8 quads of 4 lanes.
__device__ __forceinline__ int Warp() { return threadIdx.x / kWarp; }
__device__ __forceinline__ int Lane() { return threadIdx.x % kWarp; }
__device__ __forceinline__ int Quad() { return threadIdx.x % kWarp / 4; }
__device__ __forceinline__ int InQuad() { return threadIdx.x % 4; }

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
__device__ __forceinline__ void AwaitPriorWrites() {
  if constexpr (kArchitecture >= kFirstAwaitingArchitecture) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
  }
}

// Lets the next kernel start. A kernel that can be part of a fused function
// must have waited first, so that the next overlaps no kernel but this one.
__device__ __forceinline__ void ReleaseNextKernel() {
  if constexpr (kArchitecture >= kFirstAwaitingArchitecture) {
    asm volatile("griddepcontrol.launch_dependents;");
  }
}

// What most kernels begin with.
__device__ __forceinline__ void AwaitPriorKernel() {
  AwaitPriorWrites();
  ReleaseNextKernel();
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

// A hint for a load or a copy: whether the L2 cache should evict what it reads
// before anything else. This and the next two functions need kHasCacheHints.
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

// The same on any GPU, of which older ones copy at once. Unless `is_wanted`, it
// reads nothing and writes zeros. It takes no hint, with which ptxas 13.0 can
// emit an illegal instruction.
__device__ __forceinline__ void CopyAsyncOrZero(bool is_wanted,
                                                const void* from, void* to) {
  if constexpr (kHasAsyncCopies) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(SharedAddress(to)), "l"(from), "r"(is_wanted ? 16 : 0)
                 : "memory");
  } else {
    *static_cast<uint4*>(to) =
        is_wanted ? *static_cast<const uint4*>(from) : uint4{};
  }
}

// Ends a group of this thread's asynchronous copies, which may be empty.
__device__ __forceinline__ void CommitCopies() {
  if constexpr (kHasAsyncCopies) {
    asm volatile("cp.async.commit_group;" ::: "memory");
  }
}

// Waits for all of those groups but the latest kPending.
template <int kPending>
__device__ __forceinline__ void AwaitCopies() {
  if constexpr (kHasAsyncCopies) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
  }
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

// Both halves at once. This orders memory accesses too.
__device__ __forceinline__ void SyncCluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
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

// Has the tensor memory accelerator (TMA) copy `bytes` from global to shared
// memory, and count them on an mbarrier. The size and both addresses are
// multiples of 16. Needs kHasBulkCopies.
__device__ __forceinline__ void CopyBulk(const void* from, uint32_t to,
                                         uint32_t bytes, uint32_t mbarrier,
                                         uint64_t hint) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".L2::cache_hint [%0], [%1], %2, [%3], %4;" ::"r"(to),
      "l"(from), "r"(bytes), "r"(mbarrier), "l"(hint)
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

// Tensor cores, and pairs of 16-bit floats. A pair is a word with its first
// element in the low half. kIsBrain chooses bfloat16 over float16.

// The bytes of `low` and `high` that the hexadecimal digits of `selector` name,
// from 0 to 7.
__device__ __forceinline__ uint32_t PickBytes(uint32_t low, uint32_t high,
                                              uint32_t selector) {
  return __byte_perm(low, high, selector);
}

// The first or the second element of a pair.
template <bool kIsBrain>
__device__ __forceinline__ float OfPair(uint32_t pair, int element) {
  const uint16_t bits = pair >> 16 * element;
  if constexpr (kIsBrain) return __uint_as_float(uint32_t{bits} << 16);
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
  return wide;
}

// a * b + c for each element, rounded once. Needs kHasPairFma.
template <bool kIsBrain>
__device__ __forceinline__ uint32_t PairFma(uint32_t a, uint32_t b,
                                            uint32_t c) {
  // NOLINTNEXTLINE(bugprone-branch-clone): it does not read the PTX.
  if constexpr (kIsBrain) {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  }
  return a;
}

// Two float8_e4m3fn as a pair of float16. Needs kHasFloat8.
__device__ __forceinline__ uint32_t WidenE4M3Pair(uint16_t codes) {
  uint32_t pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
  return pair;
}

// A warp holds an 8 x 8 matrix as one pair in each lane: lane 4 * g + t has
// columns 2 * t and 2 * t + 1 of row g. This gives its transpose.
__device__ __forceinline__ uint32_t TransposeInWarp(uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

// c += a * b^T, for a warp's `a` of 16 x 16 and `b` of 8 x 16, each made of
// such 8 x 8 matrices. Those of `a` are its top left, bottom left, top right
// and bottom right. Lane 4 * g + t has columns 2 * t and 2 * t + 1 of `c`, in
// row g and then in row g + 8.
template <bool kIsBrain>
__device__ __forceinline__ void MultiplyInWarp(const uint32_t (&a)[4],
                                               const uint32_t (&b)[2],
                                               float (&c)[4]) {
#define GEMOPS_MMA(type)                                                \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type   \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "    \
               "{%0, %1, %2, %3};"                                      \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])         \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), \
                 "r"(b[1]))
  // NOLINTNEXTLINE(bugprone-branch-clone): it does not read the PTX.
  if constexpr (kArchitecture >= 80 && kIsBrain) {
    GEMOPS_MMA("bf16");
  } else if constexpr (kArchitecture >= 80) {
    GEMOPS_MMA("f16");
  } else {
    // Older GPUs lack the instruction, so the lanes trade their pairs.
    const uint32_t lane = threadIdx.x % kWarp;
#pragma unroll 1
    for (uint32_t t = 0; t < 4; ++t) {
      for (int i = 0; i < 8; ++i) {
        const int row = i / 2 % 2, column = i % 2, side = i / 4;
        const uint32_t x = Shuffle(a[2 * side + row], lane / 4 * 4 + t);
        const uint32_t y = Shuffle(b[side], lane % 4 * 8 + column * 4 + t);
        for (int e = 0; e < 2; ++e) {
          c[i % 4] =
              fmaf(OfPair<kIsBrain>(x, e), OfPair<kIsBrain>(y, e), c[i % 4]);
        }
      }
    }
  }
#undef GEMOPS_MMA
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
