#include "gemops/fuse/schedule/symbolic_kernel.h"

namespace gemops::fuse {

Kernel Evaluate(const SymKernel& kernel, const Bindings& bindings) {
  Kernel evaluated = {{kernel.traversal,
                       bindings(kernel.sizes),
                       kernel.inner_rank,
                       bindings(kernel.piece),
                       bindings(kernel.column_piece),
                       {}}};
  evaluated.instructions.reserve(kernel.instructions.size());
  for (const SymInstruction& each : kernel.instructions) {
    const SymAccess& access = each.access;
    Instruction& own = evaluated.instructions.emplace_back(
        Instruction{.opcode = each.opcode,
                    .dtype = each.dtype,
                    .operands = each.operands,
                    .access = {access.node, bindings(access.offset),
                               bindings(access.strides)},
                    .arithmetic = each.arithmetic,
                    .output = each.output,
                    .reduce_op = each.reduce_op,
                    .sums_columns = each.sums_columns,
                    .wraps = each.wraps,
                    .name = each.name});
    for (const SymInt& immediate : each.immediates) {
      own.immediates.push_back(bindings(immediate));
    }
  }
  evaluated.Simplify();
  return evaluated;
}

}  // namespace gemops::fuse
