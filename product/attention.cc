#include "gemops/product/attention.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/attention/engine.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/layout.h"
#include "gemops/product/operands.h"

namespace gemops {
namespace {

using attention::Heads;
using product::SizesError;

// A view of up to four dims, which are the last of a Heads.
Heads HeadsOf(const View& view) {
  const auto stride = [&](int from_end) {
    const int dim = view.rank() - from_end;
    // An empty view's strides may be too large to count in bytes.
    return dim >= 0 && view.numel() > 0 ? ByteStride(view, dim) : 0;
  };
  return {static_cast<std::byte*>(const_cast<void*>(view.data())), stride(4),
          stride(3), stride(2), stride(1)};
}

bool BroadcastsTo(const View& view, DimSpan sizes) {
  if (view.rank() > std::ssize(sizes)) return false;
  const DimSpan last = sizes.last(view.rank());
  return std::ranges::equal(view.sizes(), last, [](int64_t own, int64_t size) {
    return own == 1 || own == size;
  });
}

// One call, from its arguments to its launch. Its methods come in this order.
class Call {
 public:
  explicit Call(const Stream& stream) : stream_(stream), operands_(stream) {}

  absl::Status SetOperands(const View& query, const View& keys,
                           const View& values, std::optional<Scalar> scale) {
    GEMOPS_RETURN_IF_ERROR(operands_.AddFloats("query", query));
    GEMOPS_RETURN_IF_ERROR(operands_.AddFloats("keys", keys));
    GEMOPS_RETURN_IF_ERROR(operands_.AddFloats("values", values));
    GEMOPS_RETURN_IF_ERROR(CheckSizes(query, keys, values));
    const auto size = [](const View& view, int dim) {
      return static_cast<int32_t>(view.sizes()[dim]);
    };
    work_.dtype = operands_.dtype();
    work_.batch = size(query, 0);
    work_.heads = size(query, 1);
    work_.cache_heads = size(keys, 1);
    work_.queries = size(query, 2);
    work_.length = size(keys, 2);
    work_.width = size(query, 3);
    work_.value_width = size(values, 3);
    work_.scale = static_cast<float>(scale ? AsDouble(*scale)
                                           : 1 / std::sqrt(work_.width));
    work_.query = HeadsOf(query);
    work_.keys = HeadsOf(keys);
    work_.values = HeadsOf(values);
    return absl::OkStatus();
  }

  absl::Status SetMask(const std::optional<View>& mask, bool is_causal) {
    work_.is_causal = is_causal;
    if (!mask) return absl::OkStatus();
    GEMOPS_RETURN_IF_ERROR(operands_.Add("mask", *mask));
    work_.mask_dtype = mask->dtype();
    if (mask->dtype() != DType::kBool && mask->dtype() != DType::kFloat32 &&
        mask->dtype() != work_.dtype) {
      return absl::InvalidArgumentError(
          absl::StrCat("mask has dtype ", mask->dtype(),
                       ", not bool, float32 or the query's"));
    }
    return Broadcast("mask", *mask,
                     {work_.batch, work_.heads, work_.queries, work_.length},
                     work_.mask);
  }

  absl::Status SetRotation(const std::optional<View>& cos,
                           const std::optional<View>& sin) {
    if (!cos && !sin) return absl::OkStatus();
    if (!cos || !sin || work_.width % 2 != 0) {
      return absl::InvalidArgumentError(
          "a rotation needs both cos and sin, and an even width");
    }
    const int64_t sizes[] = {work_.batch, 1, work_.queries, work_.width};
    GEMOPS_RETURN_IF_ERROR(operands_.AddFloats("cos", *cos));
    GEMOPS_RETURN_IF_ERROR(operands_.AddFloats("sin", *sin));
    GEMOPS_RETURN_IF_ERROR(Broadcast("cos", *cos, sizes, work_.cos));
    return Broadcast("sin", *sin, sizes, work_.sin);
  }

  absl::Status SetNewRows(const View& keys, const View& values,
                          const View& new_keys, const View& new_values,
                          const View& positions) {
    GEMOPS_RETURN_IF_ERROR(
        AddRows("new_keys", new_keys, work_.width, work_.new_keys));
    GEMOPS_RETURN_IF_ERROR(
        AddRows("new_values", new_values, work_.value_width, work_.new_values));
    GEMOPS_RETURN_IF_ERROR(operands_.Add("positions", positions));
    if (positions.dtype() != DType::kInt64) {
      return absl::InvalidArgumentError(absl::StrCat(
          "positions has dtype ", positions.dtype(), ", not int64"));
    }
    const int64_t given = positions.rank() > 0 ? positions.sizes().back() : 1;
    if (given != work_.queries ||
        !BroadcastsTo(positions, {work_.batch, work_.queries})) {
      return SizesError("positions", positions,
                        "[queries] or [batch, queries]");
    }
    const Heads last = HeadsOf(positions);
    work_.positions = {last.data, last.row_stride, 0, last.column_stride, 0};
    if (new_keys.numel() > 0 && work_.length == 0) {
      return absl::OutOfRangeError("the cache has no positions");
    }
    GEMOPS_RETURN_IF_ERROR(operands_.CheckWritable("keys", keys));
    return operands_.CheckWritable("values", values);
  }

  absl::Status Run(const Output& output) {
    GEMOPS_DECLARE_OR_RETURN(
        out, operands_.Resolve(output, {work_.batch, work_.heads, work_.queries,
                                        work_.value_width}));
    if (out.numel() == 0) return absl::OkStatus();
    if (work_.length == 0) return product::FillWithZeros(stream_, out);
    work_.out = HeadsOf(out);
    return attention::Run(stream_, work_);
  }

 private:
  static absl::Status CheckSizes(const View& query, const View& keys,
                                 const View& values) {
    if (query.rank() != 4) {
      return SizesError("query", query, "[batch, heads, queries, width]");
    }
    const DimSpan own = query.sizes();
    if (keys.rank() != 4 || keys.sizes()[0] != own[0] || keys.sizes()[1] == 0 ||
        own[1] < keys.sizes()[1] || own[1] % keys.sizes()[1] != 0 ||
        keys.sizes()[3] != own[3]) {
      return SizesError("keys", keys,
                        absl::StrCat("[", own[0], ", a divisor of ", own[1],
                                     ", length, ", own[3], "]"));
    }
    if (values.rank() != 4 ||
        !SameDims(values.sizes().first(3), keys.sizes().first(3))) {
      return SizesError("values", values, "those of keys, but for the last");
    }
    if (own[2] > attention::kMostQueries) {
      return absl::UnimplementedError(absl::StrCat("there are ", own[2],
                                                   " queries, of up to ",
                                                   attention::kMostQueries));
    }
    for (const int64_t width : {own[3], values.sizes()[3]}) {
      if (width > 0 && width <= attention::kMostWidth) continue;
      return absl::UnimplementedError(absl::StrCat(
          "a head has width ", width, ", not 1 to ", attention::kMostWidth));
    }
    return absl::OkStatus();
  }

  static absl::Status Broadcast(std::string_view name, const View& view,
                                DimSpan sizes, Heads& heads) {
    heads = HeadsOf(view);
    if (BroadcastsTo(view, sizes)) return absl::OkStatus();
    return product::ExpansionError(name, view, sizes);
  }

  absl::Status AddRows(std::string_view name, const View& rows, int64_t width,
                       Heads& heads) {
    GEMOPS_RETURN_IF_ERROR(operands_.AddFloats(name, rows));
    const int64_t sizes[] = {work_.batch, work_.cache_heads, work_.queries,
                             width};
    heads = HeadsOf(rows);
    if (SameDims(rows.sizes(), sizes)) return absl::OkStatus();
    return SizesError(name, rows, DimsToString(sizes));
  }

  const Stream& stream_;
  product::Operands operands_;
  attention::Work work_ = {};
};

constexpr OpFacts kFacts = {.family = Family::kProduct,
                            .dtypes = kModelDTypes,
                            .serves_pytorch = false};

}  // namespace

absl::Status AttentionInto(const Stream& stream, const View& query,
                           const View& keys, const View& values,
                           const std::optional<View>& mask, bool is_causal,
                           std::optional<Scalar> scale, const Output& out) {
  GEMOPS_OFFER(stream, "attention", query, keys, values, mask, is_causal, scale,
               out);
  const auto run = [&]() -> absl::Status {
    Call call(stream);
    GEMOPS_RETURN_IF_ERROR(call.SetOperands(query, keys, values, scale));
    GEMOPS_RETURN_IF_ERROR(call.SetMask(mask, is_causal));
    return call.Run(out);
  };
  return Named("attention", run());
}

absl::StatusOr<Tensor> Attention(const Stream& stream, const View& query,
                                 const View& keys, const View& values,
                                 const std::optional<View>& mask,
                                 bool is_causal, std::optional<Scalar> scale) {
  return Allocating(AttentionInto, stream, query, keys, values, mask, is_causal,
                    scale);
}

absl::Status AppendAndAttendInto(
    const Stream& stream, const View& query, const MutableView& keys,
    const MutableView& values, const View& new_keys, const View& new_values,
    const View& positions, const std::optional<View>& cos,
    const std::optional<View>& sin, const std::optional<View>& mask,
    std::optional<Scalar> scale, const Output& out) {
  GEMOPS_OFFER(stream, "append_and_attend", query, keys, values, new_keys,
               new_values, positions, cos, sin, mask, scale, out);
  const auto run = [&]() -> absl::Status {
    Call call(stream);
    GEMOPS_RETURN_IF_ERROR(call.SetOperands(query, keys, values, scale));
    GEMOPS_RETURN_IF_ERROR(call.SetMask(mask, /*is_causal=*/false));
    GEMOPS_RETURN_IF_ERROR(call.SetRotation(cos, sin));
    GEMOPS_RETURN_IF_ERROR(
        call.SetNewRows(keys, values, new_keys, new_values, positions));
    return call.Run(out);
  };
  return Named("append_and_attend", run());
}

absl::StatusOr<Tensor> AppendAndAttend(
    const Stream& stream, const View& query, const MutableView& keys,
    const MutableView& values, const View& new_keys, const View& new_values,
    const View& positions, const std::optional<View>& cos,
    const std::optional<View>& sin, const std::optional<View>& mask,
    std::optional<Scalar> scale) {
  return Allocating(AppendAndAttendInto, stream, query, keys, values, new_keys,
                    new_values, positions, cos, sin, mask, scale);
}

GEMOPS_ROWS(Declare<AttentionInto>(
                "attention(query, keys, values, mask, is_causal, scale)",
                kFacts),
            Declare<AppendAndAttendInto>(
                "append_and_attend(query, keys, values, new_keys, new_values, "
                "positions, cos, sin, mask, scale)",
                kFacts))

}  // namespace gemops
