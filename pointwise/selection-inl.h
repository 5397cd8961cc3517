// Ops that pick among their operands.

GEMOPS_MAP(Where, "where", (condition, a, b),
           {.tuned = kBitDTypes,
            .conditions = 1,
            .keeps_dtype = true,
            .selects = true}) {
  return IfThenElse(Eq(condition, Splat<V>(0)), b, a);
}
