// A copy is the pointwise op that does nothing.

GEMOPS_STEP(Identity, "copy", (a), {.tuned = kBitDTypes, .casts_down = true}) {
  return a;
}
