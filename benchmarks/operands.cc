#include "benchmarks/operands.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <random>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/random/random.h"
#include "gemops/device/status_macros.h"

namespace gemops::benchmarks {
namespace {

// Drawing every element would take far longer than the ops do, so tensors
// repeat a tile. Its length is prime, so that rows differ, and too long for a
// branch predictor to learn.
constexpr int64_t kTileElements = 1'048'573;

// A tensor's share of the block, aligned as PyTorch's CUDA allocator does.
int64_t PaddedBytes(const Input& input) {
  constexpr int64_t kAlignment = 512;
  const int64_t bytes = input.stored_elements * SizeOf(input.dtype);
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

template <class T>
T DrawNonzero(std::mt19937_64& random) {
  if constexpr (std::is_same_v<T, bool>) {
    return true;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return static_cast<T>(absl::Uniform(random, 1, 256));
  } else if constexpr (std::is_integral_v<T>) {
    const int size = absl::Uniform(random, 1, sizeof(T) == 1 ? 128 : 1001);
    return static_cast<T>(random() % 2 == 0 ? size : -size);
  } else {
    return static_cast<T>(absl::Gaussian<double>(random));
  }
}

const std::vector<std::byte>& RandomTile(DType dtype, bool half_zero) {
  static absl::NoDestructor<
      absl::flat_hash_map<std::pair<DType, bool>, std::vector<std::byte>>>
      tiles;
  std::vector<std::byte>& tile = (*tiles)[{dtype, half_zero}];
  if (!tile.empty()) return tile;
  tile.resize(kTileElements * SizeOf(dtype));
  VisitDType(dtype, [&]<class T>(T) {
    std::mt19937_64 random(static_cast<uint64_t>(dtype));
    for (int64_t i = 0; i < kTileElements; ++i) {
      if (half_zero && random() % 2 == 0) continue;
      const T value = DrawNonzero<T>(random);
      std::memcpy(&tile[i * sizeof(T)], &value, sizeof(T));
    }
  });
  return tile;
}

// Fills the tensor at `data` with its tile, from element `phase` of that on.
void FillWithTile(const Input& input, int64_t phase, std::byte* data) {
  const std::vector<std::byte>& tile = RandomTile(input.dtype, input.half_zero);
  const int64_t period = std::ssize(tile);
  const int64_t first = phase * SizeOf(input.dtype);
  const int64_t last = first + input.stored_elements * SizeOf(input.dtype);
  DefaultExecutor().ParallelFor(
      (last + period - 1) / period, [&](int64_t begin, int64_t end) {
        for (int64_t lap = begin; lap < end; ++lap) {
          const int64_t from = std::max(first, lap * period);
          const int64_t to = std::min(last, (lap + 1) * period);
          std::memcpy(data + (from - first), &tile[from % period], to - from);
        }
      });
}

}  // namespace

absl::StatusOr<Tensor> MakeRandomBlock(const Case& benchmark) {
  int64_t bytes = 0;
  for (const auto& operand : benchmark.operands) {
    if (const auto* input = std::get_if<Input>(&operand)) {
      bytes += PaddedBytes(*input);
    }
  }
  GEMOPS_DECLARE_OR_RETURN(block,
                           Tensor::Empty(Stream(), DType::kUInt8, {bytes}));
  auto* data = static_cast<std::byte*>(block.data());
  // Or else a dividend would equal its divisor. Every run has the same inputs.
  std::minstd_rand phases;  // NOLINT(bugprone-random-generator-seed)
  for (const auto& operand : benchmark.operands) {
    if (const auto* input = std::get_if<Input>(&operand)) {
      FillWithTile(*input, static_cast<int64_t>(phases()) % kTileElements,
                   data);
      data += PaddedBytes(*input);
    }
  }
  return std::move(block);
}

Operands::Operands(const Case& benchmark, const void* block, Device device) {
  views_.reserve(benchmark.operands.size());  // Operands point into it.
  const auto* data = static_cast<const std::byte*>(block);
  for (const auto& operand : benchmark.operands) {
    if (const auto* input = std::get_if<Input>(&operand)) {
      operands_.emplace_back(views_.emplace_back(
          data + input->offset * SizeOf(input->dtype), input->dtype,
          input->sizes, input->strides, device));
      data += PaddedBytes(*input);
    } else {
      operands_.emplace_back(std::get<Scalar>(operand));
    }
  }
}

int64_t DistinctBytes(const View& view) {
  int64_t bytes = view.numel() == 0 ? 0 : SizeOf(view.dtype());
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides()[dim] != 0) bytes *= view.sizes()[dim];
  }
  return bytes;
}

}  // namespace gemops::benchmarks
