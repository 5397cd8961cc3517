// The link-time seam between an op and its back ends. Free of Abseil, for nvcc.

#ifndef GEMOPS_OPS_KERNEL_H_
#define GEMOPS_OPS_KERNEL_H_

#include <string_view>

namespace gemops {

struct Iteration;

// `Work` is what an engine is given: an Iteration, or the Join of a list.
template <class Work>
struct EngineOf;  // See launch.h.

// One piece of arithmetic, compiled by one back end. Each engine derives its
// table of loops from this.
template <class Work>
struct CompiledOf {
  const EngineOf<Work>* engine;
};

// The way to an op's precompiled loops, on each back end.
template <class Work>
struct OpKernelOf {
  std::string_view name;  // For messages.
  // Each takes `index`. The second returns null if this build has no
  // accelerator code of ours.
  const CompiledOf<Work>* (*cpu)(int index);
  const CompiledOf<Work>* (*accelerator)(int index);
  // Which of the functors that were compiled together.
  int index = 0;
};

using Engine = EngineOf<Iteration>;
using Compiled = CompiledOf<Iteration>;
using OpKernel = OpKernelOf<Iteration>;

}  // namespace gemops

// Defines `kFunctor`, the OpKernel that the op's BUILD rule compiles from
// `struct Functor` in its -inl.h file. Use it in namespace gemops.
#define GEMOPS_KERNEL(Functor, name)                               \
  namespace compiled {                                             \
  const Compiled* Functor##OnCpu(int);                             \
  const Compiled* Functor##OnAccelerator(int);                     \
  }                                                                \
  constexpr OpKernel k##Functor = {name, compiled::Functor##OnCpu, \
                                   compiled::Functor##OnAccelerator}

#endif  // GEMOPS_OPS_KERNEL_H_
