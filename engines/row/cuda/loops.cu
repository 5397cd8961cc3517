// The CUDA kernels of one op group of the row engine; see ops/kernel.bzl.

#include <cstdint>
#include <utility>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/row/cuda/row.cuh"
#include "gemops/engines/row/cuda/task_group.cuh"

namespace gemops {
namespace lanes {
namespace {
#include GEMOPS_PROGRAMS
}  // namespace
}  // namespace lanes

namespace cuda {
namespace {

template <int kInputs>
__device__ __forceinline__ void LookAhead(const RowArguments& args) {
  if constexpr (kHasBulkPrefetch) {
    const auto [first, step, end, bytes] = args.lookahead;
    if (threadIdx.x != 0 || bytes == 0) return;
    const uint64_t at = first + blockIdx.x * step;
    for (int i = 0; i < kInputs && at < end; ++i) {
      const auto start = reinterpret_cast<uintptr_t>(args.rows.inputs[i].data);
      PrefetchBulk((start + at) / kVectorBytes * kVectorBytes, bytes);
    }
  }
}

template <class Program, class T, LoadPolicy kPolicy>
__global__ void __launch_bounds__(MostThreads(kPolicy, Program::kRules),
                                  LeastBlocks(kPolicy, Program::kRules))
    RunRows(const __grid_constant__ RowArguments args) {
  const auto& program = reinterpret_cast<const Program&>(args.program);
  Row<Program, T, kPolicy> row(args);
  Place place = row.Locate(row.group_index());
  row.InitCluster();
  AwaitPriorKernel();
  if constexpr (Program::kRules.accumulates) {
    row.AwaitCluster();
    row.StartSums();
    for (uint32_t first = 0; first < args.units; first += args.thread_groups) {
      row.Seek(place);
      place = row.Locate(first + args.thread_groups + row.group_index());
      row.Prefetch(place);
      program.Run(row);
    }
    row.FinishSums();
  } else {
    row.Seek(place);
    LookAhead<Program::kRules.inputs>(args);
    row.AwaitCluster();
    program.Run(row);
  }
}

// Runs a program on a list of arrays. Each block takes one piece of one array.
template <class Program, class T>
__global__ void __launch_bounds__(kThreads)
    RunList(const __grid_constant__ RowListArguments args) {
  uint32_t piece = 0;
  const RowListArguments::Item& item = args.items.Find(piece);
  const int64_t first = piece * item.piece_length;
  Place place = {};
  place.inputs[0] = item.data + first * sizeof(T);
  place.length = min(item.piece_length, item.length - first);
  place.partial = item.first_partial + piece;
  place.exists = true;
  AwaitPriorKernel();

  const auto run = [&](auto row) {
    row.Seek(place);
    reinterpret_cast<const Program&>(args.common.program).Run(row);
  };
  const uintptr_t edges =
      reinterpret_cast<uintptr_t>(place.inputs[0]) | place.length * sizeof(T);
  if (edges % kVectorBytes == 0) {
    run(Row<Program, T, LoadPolicy::kStreamedRowVectors>(args.common));
  } else {
    run(Row<Program, T, LoadPolicy::kStreamedRowElements>(args.common));
  }
}

constexpr bool HasKernel(LoadPolicy policy, DType dtype,
                         const row::RowRules& rules) {
  if (TakesColumns(policy) && rules.weights != row::Weights::kNone) {
    return false;
  }
  if (rules.is_flat && policy != LoadPolicy::kRowVectors &&
      policy != LoadPolicy::kRowElements &&
      policy != LoadPolicy::kStreamedRowElements) {
    return false;
  }
  if (policy >= LoadPolicy::kStreamedRowElements) return true;
  if (policy == LoadPolicy::kStagedRowElements && rules.accumulates) {
    return false;
  }
  if (policy == LoadPolicy::kStreamedRowVectors && rules.in_pieces) {
    return false;
  }
  return rules.hot && kModelDTypes.Has(dtype);
}

template <class Program, class T, size_t... kPolicy>
void SetKernels(RowKernels& kernels, std::index_sequence<kPolicy...>) {
  constexpr auto kDType = static_cast<int>(DTypeOf<T>());
  const auto set = [&]<LoadPolicy kEach>() {
    if constexpr (HasKernel(kEach, DTypeOf<T>(), Program::kRules)) {
      kernels.rows[kDType][static_cast<int>(kEach)] =
          reinterpret_cast<const void*>(RunRows<Program, T, kEach>);
    }
  };
  (set.template operator()<static_cast<LoadPolicy>(kPolicy)>(), ...);
  if constexpr (Program::kRules.lists) {
    kernels.list[kDType] = reinterpret_cast<const void*>(RunList<Program, T>);
  }
}

template <class Program>
RowKernels KernelsOf() {
  RowKernels kernels = {{&kRowEngine, {}}, {}, {}, nullptr};
  if constexpr (lanes::ForRows<Program>) {
    kernels.rules = Program::kRules;
    ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int) {
      SetKernels<Program, T>(kernels,
                             std::make_index_sequence<kLoadPolicies>());
    });
  } else {
    kernels.task_groups = reinterpret_cast<const void*>(RunTaskGroups<Program>);
  }
  return kernels;
}

template <class... All>
const row::Compiled* KernelsIn(lanes::Programs<All...>, int index) {
  static const RowKernels kKernels[] = {KernelsOf<All>()...};
  return &kKernels[index];
}

}  // namespace
}  // namespace cuda

namespace compiled {
const row::Compiled* GEMOPS_ENTRY(int index) {
  return cuda::KernelsIn(lanes::OpGroup(), index);
}
}  // namespace compiled
}  // namespace gemops
