#include "gemops/engines/select/cuda/kernels.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/select/engine.h"
#include "gemops/engines/sort/pairs.h"
#include "gemops/ops/launch.h"

namespace gemops::select {
namespace {

using cuda::CeilDiv;
using cuda::Launcher;

// For a larger k than this, sorting a short row is faster than PickKernel.
constexpr int64_t kMostPicked = 16;
// Rows are taken this many elements at a time, which bounds the scratch memory.
constexpr int64_t kBatchElements = 1 << 28;
// A merge does a binary search of every chunk for every element. It beats a
// radix sort with at most kFewChunks chunks, or kFewSearches searches in all.
constexpr int64_t kFewChunks = 8;
constexpr int64_t kFewSearches = 1 << 22;
constexpr int64_t kMostNarrowed = 1 << 27;

ChunkKernel KernelFor(const TopKWork& work) {
  const auto [dtype, length, k] = std::tuple(work.dtype, work.length, work.k);
  if (length <= kLongestPicked && k <= std::min(kMostPicked, length / 2)) {
    return PickKernel(dtype, length);
  }
  if (length <= kLongestInWarp) return WarpSortKernel(dtype, length);
  return k <= kMostFiltered && length > kLongestPicked / 2
             ? FilterKernel(dtype)
             : BlockSortKernel(dtype, length);
}

// One launch over the chunks of all rows. It owns the results, which are the
// next round's input: rows that are shorter, or sorted in chunks.
class Round {
 public:
  explicit Round(const Stream& stream) : stream_(stream), memory_(stream) {}

  // Keeps `work.k` of each chunk. The last round writes the results.
  absl::Status Launch(const ChunkKernel& kernel, const TopKWork& work,
                      const int64_t* origins, bool is_last) {
    const int64_t chunks = CeilDiv(work.length, kernel.capacity);
    const int64_t last = work.length - (chunks - 1) * kernel.capacity;
    args_ = {work,
             origins,
             (chunks - 1) * work.k + std::min(last, work.k),
             cuda::Divider(chunks),
             static_cast<uint32_t>(kernel.capacity),
             kernel.group_size};
    if (!is_last) {
      const int64_t count = work.rows * args_.kept;
      GEMOPS_RETURN_IF_ERROR(
          memory_.Allocate(count * (sizeof(int64_t) + SizeOf(work.dtype))));
      args_.work.indices = reinterpret_cast<int64_t*>(memory_.data());
      args_.work.values = memory_.data() + count * sizeof(int64_t);
    }
    return Launcher::Of(stream_).LaunchKernel(
        kernel.function,
        {CeilDiv(work.rows * chunks, kernel.threads / kernel.group_size),
         kernel.threads},
        &args_);
  }

  // Returns `work` with this round's results as its input.
  TopKWork Rest(TopKWork work) const {
    work.in = args_.work.values;
    work.length = args_.kept;
    return work;
  }
  const int64_t* origins() const { return args_.work.indices; }

 private:
  const Stream& stream_;
  Scratch memory_;
  ChunkArguments args_;
};

absl::Status LaunchMerge(const Stream& stream, const TopKWork& work,
                         const int64_t* origins) {
  TopKWork chunks = work;
  chunks.k = kLongestInBlock;
  Round round(stream);
  GEMOPS_RETURN_IF_ERROR(
      round.Launch(BlockSortKernel(work.dtype, kLongestInBlock), chunks,
                   origins, /*is_last=*/false));
  const MergeArguments args = {round.Rest(work), round.origins(),
                               cuda::Divider(work.length)};
  return Launcher::Of(stream).LaunchKernel(
      MergeKernel(work.dtype), CeilDiv(work.rows * work.length, cuda::kThreads),
      &args);
}

absl::Status LaunchLongSort(const Stream& stream, const TopKWork& work,
                            const int64_t* origins) {
  if (work.length > cuda::kMaxCount) {
    return absl::UnimplementedError(absl::StrCat(
        "a dim of size ", work.length, " is too long to sort on a GPU"));
  }
  const int64_t count = work.rows * work.length;
  const int key_bits = 8 * SizeOf(work.dtype);
  const int row_bits = std::bit_width<uint64_t>(work.rows - 1);
  PairArguments args = {work,
                        origins,
                        nullptr,
                        nullptr,
                        key_bits + row_bits > 32,
                        /*has_only_rows=*/false,
                        cuda::Divider(work.length),
                        cuda::Divider(work.k)};
  sort::Pairs pairs(stream);
  GEMOPS_RETURN_IF_ERROR(pairs.Allocate(count, args.has_wide_keys));
  const auto launch = [&](const void* kernel, int64_t items) {
    args.keys = pairs.keys();
    args.numbers = pairs.values();
    return Launcher::Of(stream).LaunchKernel(
        kernel, CeilDiv(items, int64_t{cuda::kThreads} * kPairItems), &args);
  };
  GEMOPS_RETURN_IF_ERROR(launch(WritePairsKernel(work.dtype), count));
  GEMOPS_RETURN_IF_ERROR(pairs.Sort(std::min(key_bits + row_bits, 64)));
  if (key_bits + row_bits > 64) {
    args.has_only_rows = true;
    GEMOPS_RETURN_IF_ERROR(launch(WritePairsKernel(work.dtype), count));
    GEMOPS_RETURN_IF_ERROR(pairs.Sort(row_bits));
  }
  return launch(ReadPairsKernel(work.dtype), work.rows * work.k);
}

absl::Status Select(const Stream& stream, const TopKWork& work,
                    const int64_t* origins = nullptr) {
  const auto [rows, length, k] = std::tuple(work.rows, work.length, work.k);
  const bool sorts_chunks = length <= kLongestInBlock || k <= kMostFiltered;
  if (!sorts_chunks && (2 * k > length || k > kMostNarrowed)) {
    const int64_t chunks = CeilDiv(length, kLongestInBlock);
    return chunks <= kFewChunks || rows * length <= kFewSearches / chunks
               ? LaunchMerge(stream, work, origins)
               : LaunchLongSort(stream, work, origins);
  }
  // NarrowKernel takes a chunk of any size, so rows are cut into several chunks
  // only to give the GPU enough blocks.
  const int64_t wanted =
      CeilDiv(int64_t{2} * Launcher::Of(stream).multiprocessors(), rows);
  const int64_t capacity = std::min(
      std::max({CeilDiv(length, wanted), 8 * k, int64_t{2} * kLongestInBlock}),
      8 * kMostNarrowed);
  const ChunkKernel kernel =
      sorts_chunks ? KernelFor(work)
                   : NarrowKernel(work.dtype, static_cast<int>(capacity));
  const bool is_last = sorts_chunks && length <= kernel.capacity;
  Round round(stream);
  GEMOPS_RETURN_IF_ERROR(round.Launch(kernel, work, origins, is_last));
  return is_last ? absl::OkStatus()
                 : Select(stream, round.Rest(work), round.origins());
}

}  // namespace

absl::Status RunOnAccelerator(const Stream& stream, const TopKWork& work) {
  const int64_t batch = std::max<int64_t>(kBatchElements / work.length, 1);
  const int64_t size = SizeOf(work.dtype);
  for (int64_t row = 0; row < work.rows; row += batch) {
    TopKWork part = work;
    part.rows = std::min(batch, work.rows - row);
    part.in += row * part.length * size;
    part.indices += row * part.k;
    if (part.values != nullptr) part.values += row * part.k * size;
    GEMOPS_RETURN_IF_ERROR(Select(stream, part));
  }
  return absl::OkStatus();
}

}  // namespace gemops::select
