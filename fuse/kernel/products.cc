#include "gemops/fuse/kernel/products.h"

#include <algorithm>
#include <cstdint>

#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

template <class Byte>
void Relocate(Buffers buffers, int node, matvec::Matrix<Byte>& matrix) {
  if (node < 0) return;
  matrix.data = buffers[node] + reinterpret_cast<intptr_t>(matrix.data);
}

// Whether it meets a node's elements in the order of the kernel's own.
bool IsInOrder(const Kernel& kernel, const Instruction& instruction) {
  int64_t stride = SizeOf(instruction.dtype);
  for (int axis = 0; axis < kernel.rank(); stride *= kernel.sizes[axis++]) {
    if (kernel.sizes[axis] > 1 && instruction.access.strides[axis] != stride) {
      return false;
    }
  }
  return instruction.access.offset == 0;
}

}  // namespace

bool Products::Absorb(const Products& other) {
  const matvec::Work& more = other.work;
  if (work.count + more.count > matvec::kMostProducts || input != other.input ||
      work.input.data != more.input.data ||
      work.input.row_stride != more.input.row_stride ||
      work.rows != more.rows || work.inputs != more.inputs ||
      work.format != more.format) {
    return false;
  }
  std::copy_n(other.nodes, more.count, nodes + work.count);
  std::copy_n(more.products, more.count, work.products + work.count);
  work.count += more.count;
  return true;
}

matvec::Work Products::In(Buffers buffers) const {
  matvec::Work located = work;
  Relocate(buffers, input, located.input);
  for (int i = 0; i < work.count; ++i) {
    matvec::Product& product = located.products[i];
    Relocate(buffers, nodes[i].weight, product.weight);
    Relocate(buffers, nodes[i].scales, product.scales);
    Relocate(buffers, nodes[i].bias, product.bias);
    Relocate(buffers, nodes[i].out, product.out);
  }
  return located;
}

const Instruction* Products::StoreOfInput(const Kernel& prologue) const {
  const bool has_rows =
      prologue.traversal == Traversal::kRows && prologue.PieceCount() == 1 &&
      prologue.InnerCount() == work.inputs &&
      prologue.OuterCount() == work.rows && work.input.data == nullptr &&
      (work.rows == 1 ||
       work.input.row_stride == work.inputs * SizeOf(work.dtype));
  for (const Instruction& each : prologue.instructions) {
    if (has_rows && each.opcode == Opcode::kStore &&
        each.access.node == input && IsInOrder(prologue, each)) {
      return &each;
    }
  }
  return nullptr;
}

int Products::ReadBy(const Instruction& instruction) const {
  for (int i = 0; instruction.reads_memory() && i < work.count; ++i) {
    if (instruction.access.node == nodes[i].out) return i;
  }
  return -1;
}

bool Products::Feeds(const Kernel& epilogue) const {
  for (int i = 0; i < work.count; ++i) {
    if (work.rows * work.products[i].outputs != CountOf(epilogue.sizes)) {
      return false;
    }
  }
  const auto suits = [&](const Instruction& each) {
    return ReadBy(each) < 0 ||
           (each.opcode == Opcode::kLoad && IsInOrder(epilogue, each));
  };
  return epilogue.traversal == Traversal::kMap &&
         std::ranges::all_of(epilogue.instructions, suits);
}

}  // namespace gemops::fuse
