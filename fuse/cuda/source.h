#ifndef GEMOPS_FUSE_CUDA_SOURCE_H_
#define GEMOPS_FUSE_CUDA_SOURCE_H_

#include <optional>
#include <string>

#include "gemops/fuse/cuda/body.h"
#include "gemops/fuse/kernel/back_end.h"

namespace gemops::fuse {

// What NVRTC compiles. The text follows from a kernel's steps, its dtypes and
// its kind of layout, and has no size, stride or number in it.
struct Source {
  std::string text;
  std::string kernel_name;
};

struct KernelSource : Source {
  // With `is_shared`, the kernel is a map that takes SharedArguments.
  KernelSource(const Kernel& kernel, const LaunchConfig& config,
               bool is_shared = false);

  std::optional<KernelBody> body;
};

// Products with the kernels that Inlinable() has accepted. The arguments are
// matvec::Arguments, and then those of each body.
struct ProductsSource : Source {
  ProductsSource(const Products& products, AroundProducts inlined);

  std::optional<KernelBody> prologue;
  std::optional<KernelBody> epilogue;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_SOURCE_H_
