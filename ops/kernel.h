// The link-time seam between an op and its back ends. Free of Abseil, for nvcc.

#ifndef GEMOPS_OPS_KERNEL_H_
#define GEMOPS_OPS_KERNEL_H_

#include <string_view>

#include "gemops/device/lanes.h"

namespace gemops {

struct Engine;  // See launch.h.

// One piece of arithmetic, compiled by one back end. Each engine derives its
// table of loops from this.
struct Compiled {
  const Engine* engine;
  lanes::Domain domain;
};

struct Kernel {
  // What an outside vendor's Queue::Launch knows it by.
  std::string_view name;
  const Compiled* (*cpu)();
  // Returns null if this build has no accelerator code of ours.
  const Compiled* (*accelerator)();
};

}  // namespace gemops

// Defines `kFunctor`, the Kernel that the op's BUILD rule compiles from
// `struct Functor` in its -inl.h file. Use it in namespace gemops.
#define GEMOPS_KERNEL(Functor, name)                             \
  namespace compiled {                                           \
  const Compiled* Functor##OnCpu();                              \
  const Compiled* Functor##OnAccelerator();                      \
  }                                                              \
  constexpr Kernel k##Functor = {name, compiled::Functor##OnCpu, \
                                 compiled::Functor##OnAccelerator}

#endif  // GEMOPS_OPS_KERNEL_H_
