// Single elements of any dtype, and the reference's own conversions and
// promotion. Nothing here calls the library's.

#ifndef GEMOPS_TESTS_REFERENCE_NUMBER_H_
#define GEMOPS_TESTS_REFERENCE_NUMBER_H_

#include <concepts>
#include <cstdint>
#include <string>

#include "gemops/device/dtype.h"

namespace gemops::reference {

enum class Kind { kBool, kInt, kFloat };

Kind KindOf(DType dtype);

inline bool IsHalf(DType dtype) {
  return IsFloating(dtype) && SizeOf(dtype) == 2;
}

// The dtype of two tensors of equal standing, combined.
DType Promote(DType a, DType b);

// The exact value of an element of any dtype.
class Number {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::integral T>
  Number(T value)
      : kind_(std::same_as<T, bool> ? Kind::kBool : Kind::kInt),
        integer_(static_cast<int64_t>(value)) {}
  Number(double value) : kind_(Kind::kFloat), real_(value) {}
  // NOLINTEND(google-explicit-constructor)

  Kind kind() const { return kind_; }
  bool is_float() const { return kind_ == Kind::kFloat; }
  bool is_nan() const { return is_float() && real_ != real_; }
  bool is_zero() const { return is_float() ? real_ == 0 : integer_ == 0; }

  // The value cast to T in one step, so with one rounding at most.
  template <class T>
  T as() const {
    return is_float() ? static_cast<T>(real_) : static_cast<T>(integer_);
  }

  std::string ToString() const;

 private:
  Kind kind_;
  union {
    int64_t integer_;
    double real_;
  };
};

// Whether two numbers of one kind have the same bits, or are both NaN.
bool Identical(Number a, Number b);

// `value` as `dtype` holds it: ints wrap, floats round or overflow, and a float
// that becomes an int first saturates at 32 bits or more.
Number Convert(Number value, DType dtype);

// Element `offset` of the array at `data`. Store converts first.
Number Load(DType dtype, const void* data, int64_t offset = 0);
void Store(Number value, DType dtype, void* data, int64_t offset = 0);

// The limits of a floating dtype.
struct FloatFormat {
  int fraction_bits;
  int max_exponent;

  int min_exponent() const { return 1 - max_exponent; }
  double epsilon() const;
  double max() const;
  double denorm_min() const;
  // The distance between floats of the magnitude of a finite `value`.
  double ulp(long double value) const;
};

FloatFormat FormatOf(DType dtype);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_NUMBER_H_
