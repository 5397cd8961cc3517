// The compiler must warn of each line marked so, and of no other.

#include "gemops/gemops.h"

namespace gemops::test {

void Use(const View& view);

void Unsafe(const Stream& s, const View& x, View& old, MutableView& target) {
  const View quotient = *Div(s, x, 2);              // Dangles.
  const MutableView sum = Add(s, x, 2).value();     // Dangles.
  const View values = Max(s, x, 0).value().values;  // Dangles.
  old = *Neg(s, x);                                 // Dangles.
  target = *Neg(s, x);                              // Dangles.
  Use(quotient);
  Use(sum);
  Use(values);
}

void Safe(const Stream& s, const View& x) {
  const Tensor quotient = Div(s, x, 2).value();
  const View view = quotient;  // NOLINT: the copy is what must not warn.
  Use(view.Transpose(0, 1).value());
  Use(*Mul(s, *Neg(s, x), 2));
  Use(*Cat(s, {*Neg(s, x), x}));
  Use(*Stack(s, {x, Neg(s, x).value()}));
}

}  // namespace gemops::test
