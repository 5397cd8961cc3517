// Stands in for a sheet's CUDA code in every other build; see ops/kernel.bzl.

namespace gemops {

namespace line {
struct Compiled;
}  // namespace line

namespace compiled {
const line::Compiled* GEMOPS_ENTRY(int) { return nullptr; }
}  // namespace compiled

}  // namespace gemops
