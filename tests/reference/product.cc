#include "tests/reference/product.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/reference/indexing.h"
#include "tests/reference/source.h"

namespace gemops::reference {
namespace {

Dims SizesOf(const View& view) {
  return {view.sizes().begin(), view.sizes().end()};
}

// A float32 result, as `dtype` holds it.
float Rounded(float value, DType dtype) {
  return Convert(value, dtype).as<float>();
}

float Float8Value(DType dtype, int bits) {
  const bool is_e5m2 = dtype == DType::kFloat8E5M2;
  const int fraction_bits = is_e5m2 ? 2 : 3;
  const int exponent = (bits & 0x7F) >> fraction_bits;
  const int fraction = bits % (1 << fraction_bits);
  const float sign = bits >= 0x80 ? -1 : 1;
  if (is_e5m2 && exponent == 31) return fraction == 0 ? sign * INFINITY : NAN;
  if (!is_e5m2 && exponent == 15 && fraction == 7) return NAN;
  const int significand = fraction + (exponent > 0 ? 1 << fraction_bits : 0);
  const int bias = is_e5m2 ? 15 : 7;
  return sign * std::ldexp(static_cast<float>(significand),
                           std::max(exponent, 1) - bias - fraction_bits);
}

float CodeAt(const View& codes, std::optional<std::string_view> packing,
             int64_t output, int64_t input) {
  const int bits = static_cast<const uint8_t*>(codes.data())[OffsetOf(
      {output, packing ? input / 2 : input}, codes.strides())];
  const bool is_signed = codes.dtype() == DType::kInt8;
  if (!is_signed && codes.dtype() != DType::kUInt8) {
    return Float8Value(codes.dtype(), bits);
  }
  const int count = packing ? 16 : 256;
  const bool is_high = packing && input % 2 == (packing == "low_first" ? 1 : 0);
  const int code = is_high ? bits / 16 : bits % count;
  return static_cast<float>(is_signed && code >= count / 2 ? code - count
                                                           : code);
}

// The last dim of a 4-dim view.
std::vector<double> RowOf(const View& view, int64_t batch, int64_t head,
                          int64_t row) {
  const int64_t first = OffsetOf({batch, head, row}, view.strides());
  std::vector<double> values(view.sizes()[3]);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = Load(view.dtype(), view.data(), first + i * view.strides()[3])
                    .as<double>();
  }
  return values;
}

struct AttentionCall {
  // What the mask adds to a score.
  double Bias(int64_t batch, int64_t head, int64_t row,
              int64_t position) const {
    if (is_causal && position > row) return -INFINITY;
    if (!mask) return 0;
    const Number given = Source(*mask).at({batch, head, row, position});
    if (given.is_float()) return given.as<double>();
    return given.is_zero() ? -INFINITY : 0;
  }

  std::vector<Estimate> Row(int64_t batch, int64_t head, int64_t row) const {
    const int64_t cache_head = head / (query.sizes()[1] / keys.sizes()[1]);
    const std::vector<double> own = RowOf(query, batch, head, row);
    std::vector<std::pair<int64_t, Estimate>> scores;
    long double greatest = -INFINITY;
    for (int64_t position = 0; position < keys.sizes()[2]; ++position) {
      Estimate score = {Bias(batch, head, row, position)};
      if (score.value == -INFINITY) continue;
      const std::vector<double> key = RowOf(keys, batch, cache_head, position);
      for (size_t i = 0; i < key.size(); ++i) {
        score += {own[i] * key[i] * scale};
      }
      greatest = std::max(greatest, score.value);
      scores.emplace_back(position, score);
    }
    long double total = 0;
    for (const auto& [_, score] : scores) {
      total += std::exp(score.value - greatest);
    }
    std::vector<Estimate> result(values.sizes()[3]);
    for (const auto& [position, score] : scores) {
      const long double share = std::exp(score.value - greatest) / total;
      const std::vector<double> value =
          RowOf(values, batch, cache_head, position);
      for (size_t i = 0; i < value.size(); ++i) {
        // A score's absolute error is its share's relative one.
        const long double term = share * value[i];
        result[i] += {term, std::abs(term) * (1 + score.scale)};
      }
    }
    return result;
  }

  View query;
  View keys;
  View values;
  std::optional<View> mask;
  bool is_causal;
  double scale;
};

}  // namespace

Expected Dequantized(const View& codes, const View& scales, DType dtype,
                     int64_t zero_point,
                     std::optional<std::string_view> packing) {
  const int64_t inputs = codes.sizes()[1] * (packing ? 2 : 1);
  return {dtype, {codes.sizes()[0], inputs}, [=](DimSpan index) {
            const Number scale =
                scales.rank() == 1
                    ? At(scales, {index[0]})
                    : At(scales,
                         {index[0], index[1] / (inputs / scales.sizes()[1])});
            const float code = CodeAt(codes, packing, index[0], index[1]) -
                               static_cast<float>(zero_point);
            return Element{Rounded(code * scale.as<float>(), dtype)};
          }};
}

Expected Linear(const View& input, const Expected& weight,
                const std::optional<View>& bias) {
  Dims sizes = SizesOf(input);
  sizes.back() = weight.sizes[0];
  return {input.dtype(), sizes, [=](DimSpan index) {
            Estimate sum = {bias ? Source(*bias).at(index).as<double>() : 0};
            Dims term(index.begin(), index.end());
            for (int64_t i = 0; i < weight.sizes[1]; ++i) {
              term.back() = i;
              sum += {At(input, term).as<double>() *
                      weight.at({index.back(), i}).value.as<double>()};
            }
            return sum.As(input.dtype());
          }};
}

Expected Rotated(const View& x, const View& cos, const View& sin) {
  const DType dtype = x.dtype();
  const int64_t half = x.sizes()[3] / 2;
  return {dtype, SizesOf(x), [=](DimSpan index) {
            const bool is_first = index[3] < half;
            Dims other(index.begin(), index.end());
            other[3] += is_first ? half : -half;
            const float turned = At(x, other).as<float>() * (is_first ? -1 : 1);
            const float straight =
                At(x, index).as<float>() * Source(cos).at(index).as<float>();
            const float crossed = turned * Source(sin).at(index).as<float>();
            return Element{Rounded(
                Rounded(straight, dtype) + Rounded(crossed, dtype), dtype)};
          }};
}

Expected Attention(const View& query, const View& keys, const View& values,
                   const std::optional<View>& mask, bool is_causal,
                   std::optional<double> scale) {
  const AttentionCall call = {
      query, keys,      values,
      mask,  is_causal, scale.value_or(1 / std::sqrt(query.sizes()[3]))};
  Dims sizes = SizesOf(query);
  sizes[3] = values.sizes()[3];
  // A row's elements are computed together, and mostly asked for in turn.
  struct LastRow {
    Dims index;
    std::vector<Estimate> values;
  };
  const auto last = std::make_shared<LastRow>();
  return {query.dtype(), sizes, [=](DimSpan index) {
            if (index.first(3) != DimSpan(last->index)) {
              *last = {{index[0], index[1], index[2]},
                       call.Row(index[0], index[1], index[2])};
            }
            return last->values[index[3]].As(call.query.dtype());
          }};
}

}  // namespace gemops::reference
