// What the references of pointwise ops share.

#ifndef GEMOPS_TESTS_REFERENCE_SOURCE_H_
#define GEMOPS_TESTS_REFERENCE_SOURCE_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "tests/reference/number.h"
#include "tests/reference/reference.h"

namespace gemops::reference {

// An operand, kept past the call that it was an argument of.
class Source {
 public:
  explicit Source(const Operand& operand)
      : is_scalar_(operand.view() == nullptr),
        view_(is_scalar_ ? operand.scalar().view() : *operand.view()),
        scalar_(is_scalar_ ? At(view_, {}) : Number(0)) {}

  DimSpan sizes() const { return view_.sizes(); }

  bool is_number() const { return view_.rank() == 0; }

  // Scalars, 0-dim tensors and other tensors, in rising order.
  int standing() const {
    return is_scalar_ ? 0 : 1 + std::min(view_.rank(), 1);
  }

  DType dtype() const {
    return is_scalar_ && scalar_.is_float() ? DType::kFloat32 : view_.dtype();
  }

  // The element that broadcasts to `index`.
  Number at(DimSpan index) const {
    if (is_scalar_) return scalar_;
    const DimSpan own = index.last(view_.rank());
    int64_t offset = 0;
    for (size_t d = 0; d < own.size(); ++d) {
      if (view_.sizes()[d] != 1) offset += own[d] * view_.strides()[d];
    }
    return Load(view_.dtype(), view_.data(), offset);
  }

 private:
  bool is_scalar_;
  View view_;
  Number scalar_;
};

inline DType PromoteOperands(const Source& a, const Source& b) {
  if (a.standing() == b.standing()) return Promote(a.dtype(), b.dtype());
  if (a.standing() < b.standing()) return PromoteOperands(b, a);
  return KindOf(b.dtype()) > KindOf(a.dtype()) ? b.dtype() : a.dtype();
}

inline Dims Broadcast(DimSpan a, DimSpan b) {
  if (a.size() < b.size()) std::swap(a, b);
  Dims sizes(a.begin(), a.end());
  for (size_t d = 0; d < b.size(); ++d) {
    if (b[d] != 1) sizes[a.size() - b.size() + d] = b[d];
  }
  return sizes;
}

// A result computed in `dtype`, as the destination holds it.
inline Element Stored(Number result, DType dtype, std::optional<DType> out) {
  result = Convert(result, dtype);
  return {out.has_value() ? Convert(result, *out) : result};
}

// The same for a result that is within `ulps` of `exact` until it is rounded.
inline Element StoredNear(double exact, double ulps, DType dtype,
                          std::optional<DType> out) {
  const Element rounded = Stored(exact, dtype, out);
  if (!std::isfinite(rounded.value.as<double>())) return rounded;
  const auto ulp = [&](DType of) { return FormatOf(of).ulp(exact); };
  double tolerance = IsHalf(dtype)
                         ? ulps * ulp(DType::kFloat32) + ulp(dtype) / 2
                         : ulps * ulp(dtype);
  if (out.value_or(dtype) != dtype) tolerance += ulp(*out) / 2;
  return {exact, tolerance};
}

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_SOURCE_H_
