#ifndef GEMOPS_FUSE_CUDA_SOURCE_H_
#define GEMOPS_FUSE_CUDA_SOURCE_H_

#include <string>
#include <vector>

#include "gemops/fuse/cuda/layout.h"
#include "gemops/fuse/program.h"

namespace gemops::fuse {

// A program as CUDA C++. The text follows from its steps, its dtypes and its
// kind of layout, and has no size, stride or number in it.
struct Source {
  Source(const Program& program, const Layout& layout);

  std::string text;
  std::string kernel_name;

  // What its Arguments must hold.
  std::vector<const Access*> accesses;
  std::vector<Immediate> numbers;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_SOURCE_H_
