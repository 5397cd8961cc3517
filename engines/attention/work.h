// One call of the attention engine: plain data, free of Abseil and Highway, for
// nvcc.

#ifndef GEMOPS_ENGINES_ATTENTION_WORK_H_
#define GEMOPS_ENGINES_ATTENTION_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"

namespace gemops::attention {

inline constexpr int kMostQueries = 16;
inline constexpr int kMostWidth = 256;

// A tensor of [batch, heads, rows, columns]. Its strides are in bytes, and 0
// along a dim that has size 1 or is broadcast.
struct Heads {
  constexpr std::byte* Row(int64_t batch, int64_t head, int64_t row) const {
    return data + batch * batch_stride + head * head_stride + row * row_stride;
  }

  std::byte* data = nullptr;  // Null for an optional tensor that is not given.
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// No size is 0 or needs more than 31 bits. What is written overlaps nothing
// else.
struct Work {
  // How many query heads share each head of the cache.
  constexpr int32_t group() const { return heads / cache_heads; }

  DType dtype;  // Of every tensor of floats: float32 or a half.
  int32_t batch;
  int32_t heads;
  int32_t cache_heads;
  int32_t queries;
  int32_t length;  // The cache's positions.
  int32_t width;   // Of a query and a key.
  int32_t value_width;
  float scale;

  Heads query;   // [batch, heads, queries, width]
  Heads keys;    // [batch, cache_heads, length, width]
  Heads values;  // [batch, cache_heads, length, value_width]
  Heads out;     // [batch, heads, queries, value_width]

  // [batch, heads, queries, length]. Bools say which positions are live. Floats
  // are added to the scores, and -inf hides a position.
  Heads mask;
  DType mask_dtype;  // bool, float32 or `dtype`.
  // Whether query i also sees no position after i.
  bool is_causal;

  // If these are given, row i of each is first written into the cache, at the
  // int64 position that `positions` has for it.
  Heads new_keys;    // [batch, cache_heads, queries, width]
  Heads new_values;  // [batch, cache_heads, queries, value_width]
  Heads positions;   // [batch, 1, queries, 1]

  // If these are given, the queries and the new keys are first rotated: x
  // becomes x * cos + cat(-x[width / 2:], x[:width / 2]) * sin, where both
  // products and their sum are each rounded to `dtype`.
  Heads cos;  // [batch, 1, queries, width]
  Heads sin;
};

}  // namespace gemops::attention

#endif  // GEMOPS_ENGINES_ATTENTION_WORK_H_
