#include "gemops/fuse/cuda/source.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gemops/device/cuda/block.h"
#include "gemops/engines/matvec/cuda/launch_config.h"

namespace gemops::fuse {
namespace {

using OpGroups = std::vector<std::string_view>;

std::string Includes(std::string_view walks, const OpGroups& op_groups) {
  std::string text = absl::Substitute(R"(#include "gemops/fuse/cuda/$0"
#include "gemops/engines/map/op_group.h"
)",
                                      walks);
  for (size_t i = 0; i < op_groups.size(); ++i) {
    absl::SubstituteAndAppend(&text, R"(
namespace gemops::lanes::group$0 {
#define GEMOPS_OP_GROUP "$1"
#include "gemops/engines/map/op_group-inl.h"
#undef GEMOPS_OP_GROUP
}
)",
                              i, op_groups[i]);
  }
  return text;
}

// The struct `name`, with the body as its Run().
std::string Struct(std::string_view name, const KernelBody& body) {
  return absl::Substitute(R"(
struct $0 {
using Args = Arguments<$1, $2, $3>;
template <class Walk>
static __device__ __forceinline__ void Run(Walk& walk) {
$4}
};
)",
                          name, body.rank, body.accesses.size(),
                          body.numbers.size(), body.text);
}

// Extends a name so that it tells a profiler's user which steps a kernel has.
void AppendSteps(const Kernel& kernel, std::string& name) {
  constexpr size_t kLongestName = 60;
  for (const Instruction& each : kernel.instructions) {
    const bool is_named = each.opcode == Opcode::kMap ||
                          each.opcode == Opcode::kReduce ||
                          each.opcode == Opcode::kGather;
    if (is_named && name.size() < kLongestName) {
      absl::StrAppend(&name, "_", each.name);
    }
  }
}

// The arguments of __launch_bounds__. Where a row is read again in each pass,
// several blocks on one multiprocessor hide one another's waits.
std::string Bounds(const Kernel& kernel, const LaunchConfig& config) {
  if (kernel.traversal == Traversal::kMap && config.walk == Traversal::kRows) {
    return absl::StrCat(cuda::kThreads, ", 3");
  }
  if (kernel.traversal != Traversal::kRows) {
    return absl::StrCat(cuda::kThreads);
  }
  if (kernel.column_piece > 0) return absl::StrCat(cuda::kThreads, ", 2");
  const auto is_wide = [&](const Instruction& each) {
    return SizeOf(each.dtype) == 8 && each.opcode == Opcode::kReduce;
  };
  if (!config.loops || std::ranges::any_of(kernel.instructions, is_wide)) {
    return absl::StrCat(kMostRowThreads);
  }
  // With three blocks, there are registers for only one input.
  const auto inputs =
      std::ranges::count_if(kernel.instructions, [&](const Instruction& i) {
        return i.reads_memory() && !kernel.IsPerRow(i);
      });
  return absl::StrCat(kMostRowThreads, ", ", inputs == 1 ? 3 : 2);
}

std::string Start(const Kernel& kernel, const LaunchConfig& config) {
  constexpr std::string_view kByTraversal[] = {
      "RunMap<Kernel, $0, $2, $3>(args);",
      "RowWalk<Kernel::Args, $0, $1, $2, $3> walk(args); Kernel::Run(walk);",
      "ColumnWalk<Kernel::Args, $0, $1, $2> walk(args); Kernel::Run(walk);"};
  constexpr std::string_view kWithColumnSums =
      "RowColumnWalk<Kernel::Args, $0, $1, $2, $3> walk(args); "
      "Kernel::Run(walk);";
  return absl::Substitute(
      kernel.column_piece > 0 ? kWithColumnSums
                              : kByTraversal[static_cast<int>(config.walk)],
      kernel.rank(), kernel.inner_rank, config.width, config.packs);
}

}  // namespace

KernelSource::KernelSource(const Kernel& kernel, const LaunchConfig& config,
                           bool is_shared) {
  OpGroups op_groups;
  body.emplace(kernel, config, nullptr, op_groups);
  kernel_name = is_shared ? "gemops_shared" : "gemops_fused";
  AppendSteps(kernel, kernel_name);
  text = absl::Substitute(
      R"($0
namespace gemops::fuse {$1
extern "C" __global__ void __launch_bounds__($2) $3(const __grid_constant__ $5 args) {
  $4
}
}
)",
      Includes("walk.cuh", op_groups), Struct("Kernel", *body),
      Bounds(kernel, config), kernel_name, Start(kernel, config),
      is_shared ? "SharedArguments<Kernel::Args>" : "Kernel::Args");
}

ProductsSource::ProductsSource(const Products& products,
                               AroundProducts inlined) {
  const matvec::Work& work = products.work;
  OpGroups op_groups;
  std::string structs;
  std::string before = "NoPrologue";
  std::string after = "NoEpilogue";
  kernel_name = "gemops_matvec";
  if (const Kernel* kernel = inlined.prologue) {
    const LaunchConfig config(*kernel);
    structs += Struct("Before",
                      prologue.emplace(*kernel, config, &products, op_groups));
    before = absl::Substitute("Prologue<Before, $0, $1, $2, $3, $4>",
                              TypeOf(work.dtype), kernel->rank(),
                              kernel->inner_rank, config.width, config.packs);
    kernel_name = "gemops_norm_matvec";
  }
  if (const Kernel* kernel = inlined.epilogue) {
    const LaunchConfig config(*kernel, /*takes_packs=*/false);
    structs += Struct("After",
                      epilogue.emplace(*kernel, config, &products, op_groups));
    after =
        absl::Substitute("Epilogue<After, $0, $1>", kernel->rank(), work.count);
    AppendSteps(*kernel, kernel_name);
  }
  const matvec::Layout layout = matvec::LayoutOf(work, work.products[0]);
  text = absl::Substitute(
      R"($0
namespace gemops::fuse {$1
using Fusion = FusedProducts<$2, $3>;

extern "C" __global__ void __launch_bounds__(cuda::kThreads, matvec::kResidentBlocks) $4(const __grid_constant__ Fusion args) {
  matvec::MultiplyTiles<matvec::Layout{$5}, $6, $7>(args.products, args);
}
}
)",
      Includes("products.cuh", op_groups), structs, before, after, kernel_name,
      static_cast<int>(layout), TypeOf(work.dtype),
      work.rows <= matvec::kFewRows ? matvec::kFewRows : matvec::kMostRows);
}

}  // namespace gemops::fuse
