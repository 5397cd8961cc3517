// Our own ops. gemops compiles this arithmetic for the CPU and for CUDA.

GEMOPS_MAP(Huber, "huber", (a, b, delta),
           {.dtypes = kFloatDTypes, .parameters = 1}) {
  const V miss = Abs(Sub(a, b));
  const V near = MinOrNaN(miss, delta);
  return Mul(near, Sub(miss, Mul(near, Splat<V>(0.5))));
}
