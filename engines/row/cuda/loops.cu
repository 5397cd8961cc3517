// The CUDA kernels of one sheet of the Line engine; see ops/kernel.bzl.

#include <cstdint>
#include <utility>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/row/cuda/line.cuh"
#include "gemops/engines/row/cuda/team.cuh"

namespace gemops {
namespace lanes {
namespace {
#include GEMOPS_PROGRAMS
}  // namespace
}  // namespace lanes

namespace cuda {
namespace {

template <int kInputs>
__device__ __forceinline__ void LookAhead(const LineArguments& args) {
  if constexpr (kHasBulkPrefetch) {
    const auto [first, step, end, bytes] = args.lookahead;
    if (threadIdx.x != 0 || bytes == 0) return;
    const uint64_t at = first + blockIdx.x * step;
    for (int i = 0; i < kInputs && at < end; ++i) {
      const auto start = reinterpret_cast<uintptr_t>(args.lines.inputs[i].data);
      PrefetchBulk((start + at) / kVectorBytes * kVectorBytes, bytes);
    }
  }
}

template <class Program, class T, Grip kGrip>
__global__ void __launch_bounds__(MostThreads(kGrip, Program::kRules),
                                  LeastBlocks(kGrip, Program::kRules))
    RunLines(const __grid_constant__ LineArguments args) {
  const auto& program = reinterpret_cast<const Program&>(args.program);
  Line<Program, T, kGrip> line(args);
  Place place = line.Locate(line.crew_index());
  line.InitCluster();
  AwaitPriorKernel();
  if constexpr (Program::kRules.accumulates) {
    line.AwaitCluster();
    line.StartSums();
    for (uint32_t first = 0; first < args.units; first += args.crews) {
      line.Seek(place);
      place = line.Locate(first + args.crews + line.crew_index());
      line.Foresee(place);
      program.Run(line);
    }
    line.FinishSums();
  } else {
    line.Seek(place);
    LookAhead<Program::kRules.inputs>(args);
    line.AwaitCluster();
    program.Run(line);
  }
}

// A block takes one piece of one array.
template <class Program, class T>
__global__ void __launch_bounds__(kThreads)
    RunList(const __grid_constant__ LineListArguments args) {
  uint32_t piece = 0;
  const LineListArguments::Item& item = args.items.Find(piece);
  const int64_t first = piece * item.piece_length;
  Place place = {};
  place.inputs[0] = item.data + first * sizeof(T);
  place.length = min(item.piece_length, item.length - first);
  place.summary = item.first_summary + piece;
  place.exists = true;
  AwaitPriorKernel();

  const auto run = [&](auto line) {
    line.Seek(place);
    reinterpret_cast<const Program&>(args.common.program).Run(line);
  };
  const uintptr_t edges =
      reinterpret_cast<uintptr_t>(place.inputs[0]) | place.length * sizeof(T);
  if (edges % kVectorBytes == 0) {
    run(Line<Program, T, Grip::kStreamedRowVectors>(args.common));
  } else {
    run(Line<Program, T, Grip::kStreamedRowElements>(args.common));
  }
}

constexpr bool HasKernel(Grip grip, DType dtype, const line::Rules& rules) {
  if (TakesColumns(grip) && rules.weights != line::Weights::kNone) return false;
  if (grip >= Grip::kStreamedRowElements) return true;
  if (grip == Grip::kStagedRowElements && rules.accumulates) return false;
  if (grip == Grip::kStreamedRowVectors && rules.in_pieces) return false;
  return rules.hot && kModelDTypes.Has(dtype);
}

template <class Program, class T, size_t... kGrip>
void SetKernels(LineKernels& kernels, std::index_sequence<kGrip...>) {
  constexpr auto kDType = static_cast<int>(DTypeOf<T>());
  const auto set = [&]<Grip kEach>() {
    if constexpr (HasKernel(kEach, DTypeOf<T>(), Program::kRules)) {
      kernels.lines[kDType][static_cast<int>(kEach)] =
          reinterpret_cast<const void*>(RunLines<Program, T, kEach>);
    }
  };
  (set.template operator()<static_cast<Grip>(kGrip)>(), ...);
  if constexpr (Program::kRules.lists) {
    kernels.list[kDType] = reinterpret_cast<const void*>(RunList<Program, T>);
  }
}

template <class Program>
LineKernels KernelsOf() {
  LineKernels kernels = {{&kLineEngine, {}}, {}, {}, nullptr};
  if constexpr (lanes::ForLines<Program>) {
    kernels.rules = Program::kRules;
    ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int) {
      SetKernels<Program, T>(kernels, std::make_index_sequence<kGrips>());
    });
  } else {
    kernels.teams = reinterpret_cast<const void*>(RunTeams<Program>);
  }
  return kernels;
}

template <class... All>
const line::Compiled* KernelsIn(lanes::Programs<All...>, int index) {
  static const LineKernels kKernels[] = {KernelsOf<All>()...};
  return &kKernels[index];
}

}  // namespace
}  // namespace cuda

namespace compiled {
const line::Compiled* GEMOPS_ENTRY(int index) {
  return cuda::KernelsIn(lanes::OpGroup(), index);
}
}  // namespace compiled
}  // namespace gemops
