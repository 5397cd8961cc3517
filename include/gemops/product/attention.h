// Attention of 1 to 16 queries over a KV cache, as in generating a token. It
// reads each key and value once for all the heads that share it, and not at all
// where the mask hides it. More queries, or heads wider than 256, are
// kUnimplemented.
//
// All tensors of floats have one dtype: float32 or a half. Scores and sums are
// float32, and the result is rounded once. The same call gives the same bits on
// every run and at any thread count. They depend neither on the rest of the
// batch, nor on how many hidden positions follow the last live one. A new
// result is row-major, and an `out` overlaps no argument.

#ifndef GEMOPS_PRODUCT_ATTENTION_H_
#define GEMOPS_PRODUCT_ATTENTION_H_

#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// softmax(query * keys^T * scale + mask) * values, as PyTorch's
// scaled_dot_product_attention with enable_gqa.
//
// `query` is [batch, heads, queries, width], `keys` [batch, cache_heads,
// length, width] and `values` [batch, cache_heads, length, value_width]. Each
// head of the cache serves heads / cache_heads consecutive heads of the query.
// `scale` is 1 / sqrt(width) by default.
//
// `mask` broadcasts to [batch, heads, queries, length]. A false hides a
// position. A mask of float32 or the query's dtype is added to the scores, and
// its -inf hides one. With `is_causal`, query i also sees no position after i.
// What lies at a hidden position never matters, even NaN, and a query that sees
// nothing gives zeros.
absl::StatusOr<Tensor> Attention(const Stream& stream, const View& query,
                                 const View& keys, const View& values,
                                 const std::optional<View>& mask = std::nullopt,
                                 bool is_causal = false,
                                 std::optional<Scalar> scale = std::nullopt);
absl::Status AttentionInto(const Stream& stream, const View& query,
                           const View& keys, const View& values,
                           const std::optional<View>& mask, bool is_causal,
                           std::optional<Scalar> scale, const Output& out);

// Writes a key and a value for each query into the cache, and then attends as
// above, all in one pass.
//
// `new_keys` and `new_values` have the cache's sizes, but with `queries` rows.
// `positions` says where each goes. It is int64, of [queries] or [batch,
// queries], and is checked as Gather's indices are.
//
// `cos` and `sin` come together, and broadcast to [batch, 1, queries, width].
// They first rotate the query and the new keys: x becomes x * cos +
// cat(-x[width / 2:], x[:width / 2]) * sin, with the bits of those ops.
absl::StatusOr<Tensor> AppendAndAttend(
    const Stream& stream, const View& query, const MutableView& keys,
    const MutableView& values, const View& new_keys, const View& new_values,
    const View& positions, const std::optional<View>& cos = std::nullopt,
    const std::optional<View>& sin = std::nullopt,
    const std::optional<View>& mask = std::nullopt,
    std::optional<Scalar> scale = std::nullopt);
absl::Status AppendAndAttendInto(
    const Stream& stream, const View& query, const MutableView& keys,
    const MutableView& values, const View& new_keys, const View& new_values,
    const View& positions, const std::optional<View>& cos,
    const std::optional<View>& sin, const std::optional<View>& mask,
    std::optional<Scalar> scale, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_PRODUCT_ATTENTION_H_
