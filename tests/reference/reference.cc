#include "tests/reference/reference.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"
#include "tests/reference/indexing.h"
#include "tests/reference/number.h"

namespace gemops::reference {

Number At(const View& view, DimSpan index) {
  return Load(view.dtype(), view.data(), OffsetOf(index, view.strides()));
}

Element Estimate::As(DType dtype) const {
  constexpr double kRoundingsAllowed = 16;
  const auto rounded = static_cast<double>(value);
  if (!std::isfinite(rounded)) return {rounded};
  const FloatFormat wide = FormatOf(IsHalf(dtype) ? DType::kFloat32 : dtype);
  return {rounded,
          static_cast<double>(kRoundingsAllowed * wide.epsilon() * scale) +
              FormatOf(dtype).ulp(value) / 2 + wide.denorm_min()};
}

// Checking.

namespace {

bool Accepts(const Element& element, DType dtype, Number actual) {
  if (Identical(element.value, actual)) return true;
  if (!element.tolerance.has_value()) return false;
  return std::isinf(*element.tolerance) ||
         Identical(Convert(element.value, dtype), actual) ||
         std::abs(actual.as<double>() - element.value.as<double>()) <=
             *element.tolerance;
}

absl::Status CheckShape(const Expected& expected, const View& actual) {
  if (actual.dtype() == expected.dtype &&
      actual.sizes() == DimSpan(expected.sizes)) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrCat("result is ", actual.dtype(), Format(actual.sizes()),
                   ", expected ", expected.dtype, Format(expected.sizes)));
}

}  // namespace

absl::Status CheckElement(const Expected& expected, DimSpan index,
                          Number actual) {
  const Element element = expected.at(index);
  if (Accepts(element, expected.dtype, actual)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(
      "element ", Format(index), " of ", expected.dtype, Format(expected.sizes),
      " is ", actual.ToString(), ", expected ", element.value.ToString(),
      element.tolerance ? absl::StrCat(" within ", *element.tolerance) : ""));
}

absl::Status Check(const Expected& expected, const View& actual) {
  absl::Status status = CheckShape(expected, actual);
  Dims index(expected.sizes.size(), 0);
  for (int64_t left = CountOf(expected.sizes); left > 0 && status.ok();
       --left) {
    status = CheckElement(expected, index, At(actual, index));
    Advance(index, expected.sizes);
  }
  return status;
}

absl::Status CheckSample(const Expected& expected, const View& actual,
                         int64_t samples) {
  const int64_t count = CountOf(expected.sizes);
  if (count <= samples) return Check(expected, actual);
  std::vector<int64_t> positions = {0, count - 1};
  std::mt19937_64 random(count);
  for (int64_t i = 0; i < samples; ++i) {
    positions.push_back(static_cast<int64_t>(random() % count));
  }
  absl::Status status = CheckShape(expected, actual);
  for (size_t i = 0; i < positions.size() && status.ok(); ++i) {
    const Dims index = IndexAt(positions[i], expected.sizes);
    status = CheckElement(expected, index, At(actual, index));
  }
  return status;
}

Expected Same(const View& view) {
  return {view.dtype(), Dims(view.sizes().begin(), view.sizes().end()),
          [view](DimSpan index) { return Element{At(view, index)}; }};
}

// Shape ops.

Expected Cat(absl::Span<const View> inputs, int64_t dim,
             std::optional<DType> out) {
  DType promoted = inputs[0].dtype();
  std::vector<View> parts;
  for (const View& input : inputs) {
    promoted = Promote(promoted, input.dtype());
    if (input.rank() != 1 || input.sizes()[0] != 0) parts.push_back(input);
  }
  const DType dtype = out.value_or(promoted);
  if (parts.empty()) return {dtype, {0}, nullptr};

  if (dim < 0) dim += parts[0].rank();
  Dims sizes(parts[0].sizes().begin(), parts[0].sizes().end());
  sizes[dim] = 0;
  std::vector<int64_t> starts;
  for (const View& part : parts) {
    starts.push_back(sizes[dim]);
    sizes[dim] += part.sizes()[dim];
  }
  return {dtype, sizes, [=](DimSpan index) {
            const auto part = std::ranges::upper_bound(starts, index[dim]) - 1;
            Dims within(index.begin(), index.end());
            within[dim] -= *part;
            return Element{
                Convert(At(parts[part - starts.begin()], within), dtype)};
          }};
}

Expected Stack(absl::Span<const View> inputs, int64_t dim,
               std::optional<DType> out) {
  DType promoted = inputs[0].dtype();
  for (const View& input : inputs) promoted = Promote(promoted, input.dtype());
  const DType dtype = out.value_or(promoted);
  if (dim < 0) dim += inputs[0].rank() + 1;
  Dims sizes(inputs[0].sizes().begin(), inputs[0].sizes().end());
  sizes.insert(sizes.begin() + dim, std::ssize(inputs));
  const std::vector<View> layers(inputs.begin(), inputs.end());
  return {dtype, sizes, [=](DimSpan index) {
            Dims within(index.begin(), index.end());
            within.erase(within.begin() + dim);
            return Element{Convert(At(layers[index[dim]], within), dtype)};
          }};
}

Expected Copy(const View& source, DType dtype) {
  Expected expected = Same(source);
  expected.dtype = dtype;
  expected.at = [=](DimSpan index) {
    return Element{Convert(At(source, index), dtype)};
  };
  return expected;
}

Expected Fill(Number value, DType dtype, DimSpan sizes) {
  return {dtype, Dims(sizes.begin(), sizes.end()),
          [=](DimSpan) { return Element{Convert(value, dtype)}; }};
}

}  // namespace gemops::reference
