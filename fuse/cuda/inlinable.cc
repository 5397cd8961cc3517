// Which prologues and epilogues products.cuh can run, and gains by running.

#include <algorithm>

#include "gemops/engines/matvec/cuda/launch_config.h"
#include "gemops/fuse/cuda/launch_config.h"
#include "gemops/fuse/kernel/back_end.h"

namespace gemops::fuse {
namespace {

// Every block repeats a prologue. If it must go round more often than this to
// cover the rows, a kernel of its own is faster.
constexpr int kMostRounds = 2;

// Each has an array of static shared memory.
constexpr int kMostReductions = 8;

// Keeps the arguments of all three parts within a kernel's 4 KiB.
bool HasFewArguments(const Kernel& kernel) {
  constexpr size_t kMostWords = 180;
  size_t words = 0;
  for (const Instruction& each : kernel.instructions) {
    words +=
        each.immediates.size() + (each.has_access() ? 1 + kernel.rank() : 0);
  }
  return words <= kMostWords;
}

bool IsInlinablePrologue(const Products& products, const Kernel& kernel) {
  const matvec::Work& work = products.work;
  if (products.StoreOfInput(kernel) == nullptr || kernel.column_piece > 0) {
    return false;
  }
  const LaunchConfig config(kernel);
  const int64_t rows_at_once =
      cuda::kThreads / config.geometry.group_size.divisor;
  const auto reductions = std::ranges::count(
      kernel.instructions, Opcode::kReduce, &Instruction::opcode);
  return config.fits && reductions <= kMostReductions && !config.loops &&
         HasFewArguments(kernel) &&
         work.rows <=
             std::min<int64_t>(kMostRounds * rows_at_once, matvec::kFewRows) &&
         matvec::CanKeepInput(work);
}

bool IsInlinableEpilogue(const Products& products, const Kernel& kernel) {
  return products.Feeds(kernel) && HasFewArguments(kernel) &&
         LaunchConfig(kernel, /*takes_packs=*/false).fits;
}

}  // namespace

AroundProducts Inlinable(const Products& products, AroundProducts around) {
  const matvec::Work& work = products.work;
  const matvec::Layout layout = matvec::LayoutOf(work, work.products[0]);
  for (int i = 1; i < work.count; ++i) {
    if (matvec::LayoutOf(work, work.products[i]) != layout) return {};
  }
  // That kernel is too slow for a launch to matter.
  if (layout == matvec::Layout::kAny) return {};
  if (around.prologue != nullptr &&
      !IsInlinablePrologue(products, *around.prologue)) {
    around.prologue = nullptr;
  }
  if (around.epilogue != nullptr &&
      !IsInlinableEpilogue(products, *around.epilogue)) {
    around.epilogue = nullptr;
  }
  return around;
}

}  // namespace gemops::fuse
