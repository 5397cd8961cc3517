// Stands in for an op group's CUDA code in every other build; see
// ops/kernel.bzl.

namespace gemops {

namespace row {
struct Compiled;
}  // namespace row

namespace compiled {
const row::Compiled* GEMOPS_ENTRY(int) { return nullptr; }
}  // namespace compiled

}  // namespace gemops
