// Skinny products as a launch of a fused function.

#ifndef GEMOPS_FUSE_KERNEL_PRODUCTS_H_
#define GEMOPS_FUSE_KERNEL_PRODUCTS_H_

#include "gemops/fuse/kernel/kernel.h"
#include "gemops/ops/matvec.h"

namespace gemops::fuse {

// Products of one input and one format, which the matvec engine runs at once.
struct Products {
  // The nodes that one product reads and writes, or -1.
  struct Nodes {
    int weight;
    int scales;
    int bias;
    int out;
  };

  // Takes in another's products, if one launch can run both.
  bool Absorb(const Products& other);

  // The work, given where the nodes are.
  matvec::Work In(Buffers buffers) const;

  // The store by which a kernel writes the input, if that kernel reduces the
  // very rows that the products read, each as one piece. Otherwise null.
  const Instruction* StoreOfInput(const Kernel& prologue) const;

  // Which product an instruction reads, or -1.
  int ReadBy(const Instruction& instruction) const;

  // Whether a kernel is a map that reads each product only at its own position.
  bool Feeds(const Kernel& epilogue) const;

  // In place of each address, it has the offset into a node.
  matvec::Work work;
  int input;
  Nodes nodes[matvec::kMostProducts];
  // Whether the weights are inputs of the function, and another of its kernels
  // runs just before. They cannot change while that one runs.
  bool has_settled_weights = false;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_PRODUCTS_H_
