#include "gemops/engines/attention/engine.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "gemops/ops/cpu/tile.h"

namespace gemops::attention {
namespace {

using Row = std::vector<float>;

struct Place {
  int64_t batch;
  int64_t head;
  int64_t row;
};

Row Read(const Heads& heads, DType dtype, Place at, int width) {
  Row row(width);
  for (int i = 0; i < width; ++i) {
    cpu::Cast(heads.Row(at.batch, at.head, at.row) + i * heads.column_stride,
              dtype, &row[i], DType::kFloat32, 1);
  }
  return row;
}

void Write(const Row& row, const Heads& heads, DType dtype, Place at) {
  for (int i = 0; i < std::ssize(row); ++i) {
    cpu::Cast(&row[i], DType::kFloat32,
              heads.Row(at.batch, at.head, at.row) + i * heads.column_stride,
              dtype, 1);
  }
}

Row ReadRotated(const Work& work, const Heads& heads, Place at) {
  const auto round = [&](float value) {
    float bits = 0;
    cpu::Cast(&value, DType::kFloat32, &bits, work.dtype, 1);
    cpu::Cast(&bits, work.dtype, &value, DType::kFloat32, 1);
    return value;
  };
  Row row = Read(heads, work.dtype, at, work.width);
  if (work.cos.data == nullptr) return row;
  Row turned = Read(work.cos, work.dtype, at, work.width);
  const Row sin = Read(work.sin, work.dtype, at, work.width);
  for (int i = 0, half = work.width / 2; i < work.width; ++i) {
    const float other = i < half ? -row[i + half] : row[i - half];
    turned[i] = round(round(row[i] * turned[i]) + round(other * sin[i]));
  }
  return turned;
}

absl::Status Append(const Work& work, Place at) {
  int64_t position = 0;
  std::memcpy(&position, work.positions.Row(at.batch, 0, at.row), 8);
  if (position < 0 || position >= work.length) {
    return absl::OutOfRangeError("a position is out of range");
  }
  const Place to = {at.batch, at.head, position};
  Write(ReadRotated(work, work.new_keys, at), work.keys, work.dtype, to);
  Write(Read(work.new_values, work.dtype, at, work.value_width), work.values,
        work.dtype, to);
  return absl::OkStatus();
}

void Attend(const Work& work, Place at) {
  const Row query = ReadRotated(work, work.query, at);
  Row bias(work.length);
  if (work.mask.data != nullptr) {
    bias = Read(work.mask, work.mask_dtype, at, work.length);
    if (work.mask_dtype == DType::kBool) {
      for (float& each : bias) each = each != 0 ? 0 : -INFINITY;
    }
  }
  Row sums(work.value_width);
  float greatest = -INFINITY;
  float total = 0;
  for (int i = 0; i < work.length && !(work.is_causal && i > at.row); ++i) {
    if (bias[i] == -INFINITY) continue;
    const Place cached = {at.batch, at.head / work.group(), i};
    const Row key = Read(work.keys, work.dtype, cached, work.width);
    const Row value = Read(work.values, work.dtype, cached, work.value_width);
    float score = 0;
    for (int d = 0; d < work.width; ++d) score += query[d] * key[d];
    score = score * work.scale + bias[i];
    if (score == -INFINITY) continue;
    const float kept = std::exp(greatest - std::max(greatest, score));
    greatest = std::max(greatest, score);
    const float share = std::exp(score - greatest);
    total = total * kept + share;
    for (int d = 0; d < work.value_width; ++d) {
      sums[d] = sums[d] * kept + share * value[d];
    }
  }
  for (float& each : sums) each = total == 0 ? 0 : each / total;
  Write(sums, work.out, work.dtype, at);
}

}  // namespace

absl::Status RunOnCpu(const Stream&, const Work& work) {
  for (int batch = 0; batch < work.batch; ++batch) {
    for (int i = 0; work.new_keys.data && i < work.cache_heads * work.queries;
         ++i) {
      absl::Status status =
          Append(work, {batch, i / work.queries, i % work.queries});
      if (!status.ok()) return status;
    }
    for (int i = 0; i < work.heads * work.queries; ++i) {
      Attend(work, {batch, i / work.queries, i % work.queries});
    }
  }
  return absl::OkStatus();
}

}  // namespace gemops::attention
