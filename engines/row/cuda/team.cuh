// The Team of program-inl.h on a GPU, and its kernel.

#ifndef GEMOPS_ENGINES_ROW_CUDA_TEAM_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_TEAM_CUH_

#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/engines/row/cuda/crew.cuh"

namespace gemops::cuda {

class Team {
 public:
  __device__ explicit Team(const TeamArguments& args)
      : args_(args), crew_(args.crew) {}

  // A team past the last one repeats that one's work, for its warp's shuffles,
  // and stores nothing.
  __device__ int64_t part() const {
    return args_.first + min(crew_.index(), args_.count - 1);
  }

  template <class Merge, class Function>
  __device__ __forceinline__ auto Fold(int64_t count, Function f) {
    using M = lanes::Merging<Merge, decltype(f(0))>;
    auto total = M::Neutral();
#pragma unroll 2
    for (int64_t i = crew_.y(); i < count; i += Size()) {
      total = M::Of(total, f(i));
    }
    return crew_.Merged<Merge>(total);
  }

  template <class Function>
  __device__ __forceinline__ void ForEach(int64_t count, Function f) const {
#pragma unroll 1
    for (int64_t i = crew_.y(); i < count; i += Size()) f(i);
  }

  static __device__ double Load(line::Array array, int64_t i) {
    return LoadNumber(array, i);
  }

  __device__ void Store(line::Array array, int64_t i, double value) const {
    if (array.data != nullptr && crew_.index() < args_.count) {
      StoreNumber(array, i, value);
    }
  }

  __device__ void StoreOnce(line::Array array, int64_t i, double value) const {
    if (crew_.y() == 0) Store(array, i, value);
  }

  __device__ void Foresee(line::Array array, int64_t i) const {
    if (array.data == nullptr || crew_.y() != 0) return;
    const int size = array.dtype == DType::kFloat64   ? 8
                     : array.dtype == DType::kFloat32 ? 4
                                                      : 2;
    Prefetch(array.data + i * size);
  }

  static __device__ bool All(bool holds) { return WarpAll(holds); }

  __device__ void ReportBadIndex() const {
    cuda::ReportBadIndex(args_.bad_index);
  }

 private:
  __device__ uint32_t Size() const {
    return args_.crew.warps << args_.crew.lane_shift;
  }

  const TeamArguments& args_;
  Crew<kWarp * sizeof(lanes::Pair<double>), /*kAcross=*/false> crew_;
};

template <class Program>
__global__ void __launch_bounds__(kWarp* kWarp)
    RunTeams(const __grid_constant__ TeamArguments args) {
  Team team(args);
  AwaitPriorKernel();
  reinterpret_cast<const Program&>(args.program).Run(team, team.part());
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_TEAM_CUH_
