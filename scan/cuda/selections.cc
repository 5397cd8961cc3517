#include "gemops/scan/cuda/selections.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/sort/pairs.h"
#include "gemops/scan/engine.h"

namespace gemops::scan {
namespace {

using cuda::CeilDiv;
using cuda::Launcher;

// Past this k, a short row is faster to sort.
constexpr int64_t kMostPicked = 16;
// Rows are taken this many elements at a time, which bounds the scratch memory.
constexpr int64_t kBatchElements = 1 << 28;

ChunkKernel KernelFor(const Selection& selection) {
  const auto [dtype, length, k] =
      std::tuple(selection.dtype, selection.length, selection.k);
  if (length <= kLongestPicked && k <= std::min(kMostPicked, length / 2)) {
    return PickKernel(dtype, length);
  }
  if (length <= kLongestInWarp) return WarpSortKernel(dtype, length);
  return k <= kMostSifted && length > kLongestPicked / 2
             ? SiftKernel(dtype)
             : BlockSortKernel(dtype, length);
}

absl::Status LaunchRounds(const Stream& stream, const Selection& selection,
                          const int64_t* origins = nullptr) {
  const ChunkKernel kernel = KernelFor(selection);
  const int64_t chunks = CeilDiv(selection.length, kernel.capacity);
  const int64_t last = selection.length - (chunks - 1) * kernel.capacity;
  ChunkArguments args = {
      selection,
      origins,
      (chunks - 1) * selection.k + std::min(last, selection.k),
      cuda::Divider(chunks),
      static_cast<uint32_t>(kernel.capacity),
      kernel.crew};
  Scratch kept(stream);
  if (chunks > 1) {
    const int64_t count = selection.rows * args.kept;
    GEMOPS_RETURN_IF_ERROR(
        kept.Allocate(count * (sizeof(int64_t) + SizeOf(selection.dtype))));
    args.selection.indices = reinterpret_cast<int64_t*>(kept.data());
    args.selection.values = kept.data() + count * sizeof(int64_t);
  }
  GEMOPS_RETURN_IF_ERROR(Launcher::Of(stream).LaunchKernel(
      kernel.function,
      {CeilDiv(selection.rows * chunks, kernel.threads / kernel.crew),
       kernel.threads},
      &args));
  if (chunks == 1) return absl::OkStatus();
  Selection next = selection;
  next.in = args.selection.values;
  next.length = args.kept;
  return LaunchRounds(stream, next, args.selection.indices);
}

absl::Status LaunchLongSort(const Stream& stream, const Selection& selection) {
  if (selection.length > cuda::kMaxCount) {
    return absl::UnimplementedError(absl::StrCat(
        "a dim of size ", selection.length, " is too long to sort on a GPU"));
  }
  const int64_t count = selection.rows * selection.length;
  const int key_bits = 8 * SizeOf(selection.dtype);
  const int row_bits = std::bit_width<uint64_t>(selection.rows - 1);
  PairArguments args = {selection,
                        nullptr,
                        nullptr,
                        key_bits + row_bits > 32,
                        /*has_only_rows=*/false,
                        cuda::Divider(selection.length),
                        cuda::Divider(selection.k)};
  sort::Pairs pairs(stream);
  GEMOPS_RETURN_IF_ERROR(pairs.Allocate(count, args.has_wide_keys));
  const auto launch = [&](const void* kernel, int64_t items) {
    args.keys = pairs.keys();
    args.numbers = pairs.values();
    return Launcher::Of(stream).LaunchKernel(
        kernel, CeilDiv(items, int64_t{cuda::kThreads} * kPairItems), &args);
  };
  GEMOPS_RETURN_IF_ERROR(launch(WritePairsKernel(selection.dtype), count));
  GEMOPS_RETURN_IF_ERROR(pairs.Sort(std::min(key_bits + row_bits, 64)));
  if (key_bits + row_bits > 64) {
    args.has_only_rows = true;
    GEMOPS_RETURN_IF_ERROR(launch(WritePairsKernel(selection.dtype), count));
    GEMOPS_RETURN_IF_ERROR(pairs.Sort(row_bits));
  }
  return launch(ReadPairsKernel(selection.dtype), selection.rows * selection.k);
}

}  // namespace

absl::Status RunOnAccelerator(const Stream& stream,
                              const Selection& selection) {
  // Each round must leave little of a long row.
  const bool has_rounds =
      selection.length <= kLongestInBlock || selection.k <= kLongestInBlock / 4;
  const int64_t batch = std::max<int64_t>(kBatchElements / selection.length, 1);
  const int64_t size = SizeOf(selection.dtype);
  for (int64_t row = 0; row < selection.rows; row += batch) {
    Selection part = selection;
    part.rows = std::min(batch, selection.rows - row);
    part.in += row * part.length * size;
    part.indices += row * part.k;
    if (part.values != nullptr) part.values += row * part.k * size;
    GEMOPS_RETURN_IF_ERROR(has_rounds ? LaunchRounds(stream, part)
                                      : LaunchLongSort(stream, part));
  }
  return absl::OkStatus();
}

}  // namespace gemops::scan
