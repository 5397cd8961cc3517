// Average pooling, linear upsampling, and every gradient but max pooling's.

#include <cstdint>

#include "gemops/engines/window/cuda/cell.cuh"

namespace gemops::window {
namespace {

using cuda::kThreads;

// Divides by a positive or negative whole number. For a power of two, as most
// divisors are, multiplying gives the same bits in far fewer instructions.
template <class F, int kCount>
__device__ __forceinline__ void DivideAll(F (&values)[kCount], F divisor) {
  if constexpr (std::is_same_v<F, float>) {
    const uint32_t bits = __float_as_uint(divisor);
    if (bits << 9 == 0) {
      const float reciprocal = __uint_as_float(0x7F000000 - bits);
      for (F& value : values) value *= reciprocal;
      return;
    }
  }
  for (F& value : values) value /= divisor;
}

// kWeightedSum is only the gradient; Blend has the forward op.
template <class T, int kWidth, int kPlanes, Combination kCombination>
__global__ void __launch_bounds__(kThreads, cuda::ResidentBlocks(4))
    Sum(const __grid_constant__ Arguments args) {
  using Own = Cell<kWidth, kPlanes>;
  using F = cuda::Register<T>;
  const Work& work = args.work;
  const Own cell(args);
  // An axis's factor of a tap's weight, or of the divisor of an output.
  const auto factor_of = [&](const Axis& axis, int output, int input) -> F {
    return kCombination == Combination::kWeightedSum
               ? Neighbours<F>(axis, output).WeightOf(input)
               : Divisor(work.method, axis, output);
  };
  const auto taps_of = [&](const Axis& axis, int at) {
    if (kCombination == Combination::kWeightedSum) {
      return BackwardTaps<F>(Method::kLinear, axis, at);
    }
    // Saying what else cannot be spares the code, and its registers.
    __builtin_assume(work.method != Method::kLinear);
    return work.TapsOf<F>(axis, at);
  };
  const Taps columns = taps_of(work.columns, cell.x);
  cuda::AwaitPriorKernel();
#pragma unroll 1
  for (int y = cell.top; y < cell.bottom; ++y) {
    const Taps rows = taps_of(work.rows, y);
    F totals[Own::kCount] = {};
    const auto load = [&](int row, int column) {
      return cell.template Load<T>(work.source, row, column);
    };
    const auto add = [&](const auto& pixel, int row, int column) {
      const F of_row = factor_of(work.rows, row, y);
      const F of_column = factor_of(work.columns, column, cell.x);
      F terms[Own::kCount];
      for (int e = 0; e < Own::kCount; ++e) terms[e] = pixel.template At<F>(e);
      if (kCombination == Combination::kSumOfShares) {
        DivideAll(terms, work.DivisorOf(of_row, of_column));
      }
      for (int e = 0; e < Own::kCount; ++e) {
        totals[e] = kCombination == Combination::kWeightedSum
                        ? lanes::Fma(terms[e], of_row * of_column, totals[e])
                        : totals[e] + terms[e];
      }
    };
    // Shares take much code for each tap, and most pixels have one.
    constexpr int kRows = kCombination == Combination::kSumOfShares ? 1 : 2;
    ForEachTap<kRows, 2>(rows, columns, load, add);
    if (kCombination == Combination::kSum && work.averages()) {
      DivideAll(totals, work.DivisorOf(factor_of(work.rows, y, 0),
                                       factor_of(work.columns, cell.x, 0)));
    }
    cell.template Store<T>(work.result, y, totals);
  }
}

// Blends along the two rows around an output, and then between them. It keeps
// those two for the outputs below, which often lie between the same rows.
template <class T, int kWidth, int kPlanes>
__global__ void __launch_bounds__(kThreads)
    Blend(const __grid_constant__ Arguments args) {
  using Own = Cell<kWidth, kPlanes>;
  using F = cuda::Register<T>;
  const Work& work = args.work;
  const Own cell(args);
  const auto blend = [](const Neighbours<F>& both, F first, F second) {
    return lanes::Fma(1 - both.weight, first, both.weight * second);
  };
  const Neighbours<F> columns(work.columns, cell.x);
  const auto blend_row = [&](int row, F(&values)[Own::kCount]) {
    const auto left = cell.template Load<T>(work.source, row, columns.first);
    // Zeros at the edge, since 0 times an infinite pixel would be NaN.
    typename Own::template Pixel<T> right = {};
    if (columns.second != columns.first) {
      right = cell.template Load<T>(work.source, row, columns.second);
    }
#pragma unroll
    for (int e = 0; e < Own::kCount; ++e) {
      values[e] =
          blend(columns, left.template At<F>(e), right.template At<F>(e));
    }
  };
  F upper[Own::kCount];
  F lower[Own::kCount];
  int upper_row = -2;
  cuda::AwaitPriorKernel();
#pragma unroll 1
  for (int y = cell.top; y < cell.bottom; ++y) {
    const Neighbours<F> rows(work.rows, y);
    if (rows.first != upper_row) {
      if (rows.first == upper_row + 1) {
        for (int e = 0; e < Own::kCount; ++e) upper[e] = lower[e];
      } else {
        blend_row(rows.first, upper);
      }
      if (rows.second != rows.first) {
        blend_row(rows.second, lower);
      } else {
        for (F& value : lower) value = 0;
      }
      upper_row = rows.first;
    }
    F values[Own::kCount];
    for (int e = 0; e < Own::kCount; ++e) {
      values[e] = blend(rows, upper[e], lower[e]);
    }
    cell.template Store<T>(work.result, y, values);
  }
}

template <Combination kCombination>
struct Sums {
  template <class T, int kWidth, int kPlanes>
  static const void* Of() {
    return reinterpret_cast<const void*>(Sum<T, kWidth, kPlanes, kCombination>);
  }
};

struct Blends {
  template <class T, int kWidth, int kPlanes>
  static const void* Of() {
    return reinterpret_cast<const void*>(Blend<T, kWidth, kPlanes>);
  }
};

}  // namespace

WindowKernel SumKernel(DType dtype, Walk walk, Combination combination) {
  using enum Combination;
  if (combination == kSum) return KernelOf<Sums<kSum>>(dtype, walk);
  return combination == kSumOfShares
             ? KernelOf<Sums<kSumOfShares>>(dtype, walk)
             : KernelOf<Sums<kWeightedSum>>(dtype, walk);
}

WindowKernel BlendKernel(DType dtype, Walk walk) {
  return KernelOf<Blends>(dtype, walk);
}

}  // namespace gemops::window
