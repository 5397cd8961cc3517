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

// Calls `visit(load(j, i), j, i)` for tap `i` of each row `j`, in row-major
// order. To keep loads in flight, it first loads up to two taps of a row, and
// of kRows rows if no row has more.
template <int kRows, class Load, class Visit>
__device__ __forceinline__ void ForEachTap(int rows, int columns, Load load,
                                           Visit visit) {
  constexpr int kColumns = 2;
  // Most pixels of padding's gradient, and of disjoint windows', have one.
  if (rows == 1 && columns == 1) return visit(load(0, 0), 0, 0);
  const int at_once = columns <= kColumns ? kRows : 1;
#pragma unroll 1
  for (int top = 0; top < rows; top += at_once) {
    const int height = min(at_once, rows - top);
#pragma unroll 1
    for (int left = 0; left < columns; left += kColumns) {
      const auto is_tap = [&](int j, int i) {
        return (j == 0 || j < height) && (i == 0 || left + i < columns);
      };
      decltype(load(0, 0)) loaded[kRows][kColumns];
#pragma unroll
      for (int n = 0; n < kRows * kColumns; ++n) {
        const int j = n / kColumns;
        const int i = n % kColumns;
        if (is_tap(j, i)) loaded[j][i] = load(top + j, left + i);
      }
#pragma unroll
      for (int n = 0; n < kRows * kColumns; ++n) {
        const int j = n / kColumns;
        const int i = n % kColumns;
        if (is_tap(j, i)) visit(loaded[j][i], top + j, left + i);
      }
    }
  }
}

// An axis's factors of its taps' weights or divisors, of which it keeps the
// first two.
template <class F, class Function>
struct Factors {
  __device__ __forceinline__ Factors(const Taps& taps, Function of_tap)
      : taps(taps),
        of_tap(of_tap),
        first(of_tap(taps[0])),
        second(of_tap(taps[1])) {}

  __device__ __forceinline__ F operator[](int j) const {
    return j < 2 ? (j == 0 ? first : second) : of_tap(taps[j]);
  }

  Taps taps;
  Function of_tap;
  F first;
  F second;
};

// kWeightedSum is only the gradient; Blend has the forward op.
template <class T, int kWidth, int kPlanes, Combination kCombination>
__global__ void __launch_bounds__(kThreads, cuda::ResidentBlocks(4))
    Sum(const __grid_constant__ Arguments args) {
  using Own = Cell<kWidth, kPlanes>;
  using F = cuda::Register<T>;
  const Work& work = args.work;
  Own cell(args);
  const auto factors_of = [&](const Axis& axis, int at) {
    // Saying which methods there are spares the others' code, and its
    // registers.
    __builtin_assume((work.method == Method::kLinear) ==
                     (kCombination == Combination::kWeightedSum));
    __builtin_assume(kCombination != Combination::kSumOfShares ||
                     work.averages());
    __builtin_assume(kCombination == Combination::kSum || work.is_backward);
    const auto of_tap = [&work, &axis, at](int output) -> F {
      if (kCombination == Combination::kSum) return 1;
      return kCombination == Combination::kWeightedSum
                 ? Neighbours<F>(axis, output).WeightOf(at)
                 : Divisor(work.method, axis, output);
    };
    return Factors<F, decltype(of_tap)>(work.TapsOf<F>(axis, at), of_tap);
  };
  const bool divides = kCombination == Combination::kSum && work.averages();
  const auto columns = factors_of(work.columns, cell.x);
  const F of_columns = divides ? Divisor(work.method, work.columns, cell.x) : 1;
  cuda::AwaitPriorKernel();
#pragma unroll 1
  for (int y = cell.top; y < cell.bottom; ++y) {
    const auto rows = factors_of(work.rows, y);
    const F of_rows = divides ? Divisor(work.method, work.rows, y) : 1;
    cell.ForEachBatch([&] {
      F totals[Own::kCount] = {};
      const auto load = [&](int j, int i) {
        return cell.template Load<T>(work.source, rows.taps[j],
                                     columns.taps[i]);
      };
      const auto add = [&](const auto& pixel, int j, int i) {
        F terms[Own::kCount];
        for (int e = 0; e < Own::kCount; ++e) {
          terms[e] = pixel.template At<F>(e);
        }
        if constexpr (kCombination == Combination::kWeightedSum) {
          const F weight = rows[j] * columns[i];
          for (int e = 0; e < Own::kCount; ++e) {
            totals[e] = lanes::Fma(terms[e], weight, totals[e]);
          }
        } else {
          if (kCombination == Combination::kSumOfShares) {
            DivideAll(terms, work.DivisorOf(rows[j], columns[i]));
          }
          for (int e = 0; e < Own::kCount; ++e) totals[e] += terms[e];
        }
      };
      // A share takes much code for each tap.
      constexpr int kRows = kCombination == Combination::kSumOfShares ? 1 : 2;
      ForEachTap<kRows>(rows.taps.count, columns.taps.count, load, add);
      if (divides) DivideAll(totals, work.DivisorOf(of_rows, of_columns));
      cell.template Store<T>(work.result, y, totals);
    });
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
  Own cell(args);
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
  cuda::AwaitPriorKernel();
  cell.ForEachBatch([&] {
    F upper[Own::kCount];
    F lower[Own::kCount];
    int upper_row = -2;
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
  });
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
