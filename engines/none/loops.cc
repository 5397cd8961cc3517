// Stands in for a kernel's CUDA code in every other build; see ops/kernel.bzl.

namespace gemops {

struct Iteration;
template <class Work>
struct CompiledOf;

namespace compiled {
const CompiledOf<Iteration>* GEMOPS_ENTRY(int) { return nullptr; }
}  // namespace compiled

}  // namespace gemops
