#ifndef GEMOPS_OPS_SCALAR_H_
#define GEMOPS_OPS_SCALAR_H_

#include <concepts>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"

namespace gemops {

// A plain number, as Python has them: a bool, an int64 or a float64. It keeps
// its full precision, and only its kind counts in type promotion. An unsigned
// int of 2^63 or more wraps into the int64.
class Scalar {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::same_as<bool> T>
  Scalar(T value) : dtype_(DType::kBool), value_{.boolean = value} {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Scalar(T value)
      : dtype_(DType::kInt64), value_{.integer = static_cast<int64_t>(value)} {}
  template <std::floating_point T>
  Scalar(T value)
      : dtype_(DType::kFloat64), value_{.real = static_cast<double>(value)} {}
  // NOLINTEND(google-explicit-constructor)

  // kBool, kInt64 or kFloat64.
  DType dtype() const { return dtype_; }

  // Whether it is the int 1, which as a factor suits every dtype.
  bool is_unit() const {
    return dtype_ == DType::kInt64 && value_.integer == 1;
  }

  // The negated number. An int wraps, and a bool stays as it is.
  Scalar operator-() const {
    if (dtype_ == DType::kBool) return *this;
    if (dtype_ == DType::kFloat64) return -value_.real;
    return -static_cast<uint64_t>(value_.integer);
  }

  // The number's address, and a 0-dim view of it, valid as long as this object.
  const void* data() const { return &value_; }
  View view() const { return View(&value_, dtype_, {}, {}); }

 private:
  DType dtype_;
  union {
    bool boolean;
    int64_t integer;
    double real;
  } value_;
};

}  // namespace gemops

#endif  // GEMOPS_OPS_SCALAR_H_
