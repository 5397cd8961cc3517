// Pooling, linear upsampling and all gradients on the CPU. A vector holds one
// pixel of many channels, so one loop serves every window and stride. Row-major
// planes become a block's channels, by a transposition on the way in and out.

#include <algorithm>
#include <cstdint>
#include <memory>

#include "gemops/engines/window/cpu/block.h"
#include "gemops/engines/window/cpu/kernels.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::window {
namespace {

using cpu::CeilDiv;

// A block's source and result together, so that both stay in the L2 cache.
constexpr int64_t kBlockBytes = 96 << 10;
// The most channels in a block, and the most planes that become its channels.
// Each plane is a stream from memory, unless the block has all of it.
constexpr int64_t kMostChannels = 512;
constexpr int64_t kMostPlanes = 16;
constexpr int64_t kMostWholePlanes = 64;
// Blocks reread the rows that their windows share, so keep this many of them.
constexpr int kLeastRows = 4;

// How the work is cut into blocks.
struct Tiling {
  Tiling(const Work& work, int64_t lane_bytes)
      : is_planar(work.channels == 1),
        all_channels(is_planar ? work.planes : work.channels),
        channels(std::min(all_channels,
                          is_planar ? kMostWholePlanes : kMostChannels)),
        height(work.ResultSize(work.rows)),
        width(work.ResultSize(work.columns)) {
    // About how many positions `count` results read.
    const auto reach = [&](const Axis& axis, double count) {
      const double all = work.SourceSize(axis);
      const double own = work.is_backward ? 1 : axis.kernel * axis.dilation - 1;
      return std::min(all, count * all / work.ResultSize(axis) + own);
    };
    const auto is_too_large = [&] {
      const double pixels =
          reach(work.rows, height) * reach(work.columns, width) +
          static_cast<double>(height) * width;
      return pixels * channels * lane_bytes > kBlockBytes;
    };
    if (is_planar && is_too_large()) channels = std::min(channels, kMostPlanes);
    // A block that is not copied keeps its rows whole, as streams from memory.
    const int least_width =
        work.channels % kMostLanes == 0 ? std::min(width, 1024) : 1;
    while (is_too_large() && (height > 1 || width > least_width)) {
      // A plane's part of a row is one run of memory, which should stay long.
      const bool is_wide = width * (is_planar ? 1 : channels) > 256;
      int& side = width > least_width &&
                          (height == 1 || (height <= kLeastRows && is_wide))
                      ? width
                      : height;
      side = (side + 1) / 2;
    }
    chunks = CeilDiv(all_channels, channels);
    groups = is_planar ? chunks : chunks * work.planes;
    bands = CeilDiv(work.ResultSize(work.rows), height);
    strips = CeilDiv(work.ResultSize(work.columns), width);
  }

  bool is_planar;
  int64_t all_channels;
  // A block's sizes.
  int64_t channels;
  int height;
  int width;
  // How many blocks there are across a pixel's channels, across the channels of
  // all planes, down a plane, and along a row.
  int64_t chunks;
  int64_t groups;
  int64_t bands;
  int64_t strips;
};

// Memory that grows to the largest block that it has held.
template <class T>
class Buffer {
 public:
  T* Reserve(int64_t count) {
    if (count > capacity_) {
      capacity_ = count;
      room_ = std::make_unique_for_overwrite<T[]>(count + 2 * kBlockSlack);
    }
    // Aligned, so that no vector of a pixel straddles two cache lines.
    const auto address = reinterpret_cast<uintptr_t>(room_.get());
    T* const data = room_.get() + -address % cpu::kCacheLine / sizeof(T);
    std::fill_n(data + count, kBlockSlack, 0);
    return data;
  }

 private:
  std::unique_ptr<T[]> room_;
  int64_t capacity_ = -1;
};

// A block's pixels in one of the tensors.
struct Region {
  int64_t pixels() const { return int64_t{rows} * columns; }

  int64_t height;  // Of the whole image.
  int64_t width;
  int top;
  int rows;
  int left;
  int columns;
};

// Runs one thread's blocks.
template <class F>
class Worker {
 public:
  Worker(const Work& work, const Tiling& tiling, bool streams)
      : work_(work), tiling_(tiling), streams_(streams) {}

  // Blocks are numbered as [strip][group][band], so the columns' table, which
  // is the larger, seldom changes.
  void Run(int64_t number) {
    const int64_t group = number / tiling_.bands % tiling_.groups;
    plane_ = group / tiling_.chunks;
    channel_ = group % tiling_.chunks * tiling_.channels;
    channels_ = std::min(tiling_.channels, tiling_.all_channels - channel_);
    const int height = work_.ResultSize(work_.rows);
    const int width = work_.ResultSize(work_.columns);
    const auto top = static_cast<int>(number % tiling_.bands * tiling_.height);
    const auto left = static_cast<int>(number / tiling_.bands / tiling_.groups *
                                       tiling_.width);
    const Region to = {height, width,
                       top,    std::min(tiling_.height, height - top),
                       left,   std::min(tiling_.width, width - left)};
    rows_.Fill(work_, work_.rows, to.top, to.rows);
    columns_.Fill(work_, work_.columns, to.left, to.columns);
    const Region from = {work_.SourceSize(work_.rows),
                         work_.SourceSize(work_.columns),
                         rows_.low,
                         rows_.high - rows_.low,
                         columns_.low,
                         columns_.high - columns_.low};

    work_.channels % kMostLanes == 0 ? CombineInPlace(from, to)
                                     : CombineCopies(from, to);
  }

 private:
  void CombineInPlace(const Region& from, const Region& to) const {
    const auto offset_of = [&](const Region& region) {
      return ((plane_ * region.height + region.top) * region.width +
              region.left) *
                 work_.channels +
             channel_;
    };
    const int64_t size = SizeOf(work_.dtype);
    int64_t* const indices =
        work_.indices == nullptr
            ? nullptr
            : work_.indices + offset_of(work_.is_backward ? from : to);
    const bool is_aligned =
        reinterpret_cast<uintptr_t>(work_.result) % cpu::kCacheLine == 0;
    CombineBlock(Block<F>{work_, rows_, columns_, channels_, work_.dtype,
                          work_.source + offset_of(from) * size,
                          work_.result + offset_of(to) * size, indices,
                          work_.channels, from.width * work_.channels,
                          to.width * work_.channels,
                          /*is_in_place=*/true, streams_ && is_aligned});
  }

  void CombineCopies(const Region& from, const Region& to) {
    F* const source = source_.Reserve(from.pixels() * channels_);
    F* const result = result_.Reserve(to.pixels() * channels_);
    int64_t* indices = nullptr;
    if (work_.indices != nullptr) {
      indices = indices_.Reserve((work_.is_backward ? from : to).pixels() *
                                 channels_);
    }
    Move(work_.source, work_.dtype, from, source, /*stores=*/false);
    if (indices != nullptr && work_.is_backward) {
      Move(work_.indices, DType::kInt64, from, indices, /*stores=*/false);
    }
    CombineBlock(Block<F>{work_, rows_, columns_, channels_, DTypeOf<F>(),
                          reinterpret_cast<std::byte*>(source),
                          reinterpret_cast<std::byte*>(result), indices,
                          channels_, from.columns * channels_,
                          to.columns * channels_,
                          /*is_in_place=*/false, /*streams=*/false});
    Move(work_.result, work_.dtype, to, result, /*stores=*/true);
    if (indices != nullptr && !work_.is_backward) {
      Move(work_.indices, DType::kInt64, to, indices, /*stores=*/true);
    }
  }

  // Copies a region of `tensor` into `block`, or with `stores` out of it.
  template <class T>
  void Move(const void* tensor, DType dtype, const Region& region, T* block,
            bool stores) const {
    if (region.pixels() == 0) return;
    const int64_t area = region.height * region.width;
    // With a row for each pixel, and a column for each channel.
    cpu::Tile all =
        tiling_.is_planar
            ? cpu::Tile::Dense(const_cast<void*>(tensor), dtype, area)
                  .Transposed()
            : cpu::Tile::Dense(const_cast<void*>(tensor), dtype,
                               work_.channels);
    all = all.At(plane_ * area + region.top * region.width + region.left,
                 channel_);
    const int64_t run =
        region.columns == region.width ? region.pixels() : region.columns;
    for (int64_t done = 0, row = 0; done < region.pixels();
         done += run, ++row) {
      const cpu::Tile memory = all.At(row * region.width, 0);
      const cpu::Tile staged =
          cpu::Tile::Dense(block, DTypeOf<T>(), channels_).At(done, 0);
      if (!stores) {
        cpu::CopyTile(memory, staged, {run, channels_});
      } else if (tiling_.is_planar) {
        cpu::CopyTile(staged.Transposed(), memory.Transposed(),
                      {channels_, run});
      } else {
        cpu::CopyTile(staged, memory, {run, channels_}, streams_);
      }
    }
  }

  const Work& work_;
  const Tiling& tiling_;
  const bool streams_;
  TapTable<F> rows_;
  TapTable<F> columns_;
  Buffer<F> source_;
  Buffer<F> result_;
  Buffer<int64_t> indices_;
  // The current block's plane, first channel, and number of channels.
  int64_t plane_ = 0;
  int64_t channel_ = 0;
  int64_t channels_ = 0;
};

template <class F>
void CombineIn(Executor& executor, const Work& work) {
  const Tiling tiling(work, sizeof(F));
  const double elements = static_cast<double>(work.planes) *
                          (work.source_plane() + work.result_plane());
  const bool streams = elements * SizeOf(work.dtype) >= cpu::StreamingBytes();
  // Each element passes through the cache about four times.
  cpu::ParallelForBytes(executor, tiling.strips * tiling.groups * tiling.bands,
                        4 * elements * sizeof(F),
                        [&](int64_t begin, int64_t end) {
                          Worker<F> worker(work, tiling, streams);
                          while (begin < end) worker.Run(begin++);
                          if (streams) cpu::FinishStreaming();
                        });
}

}  // namespace

void CombinePixels(Executor& executor, const Work& work) {
  (work.dtype == DType::kFloat64 ? CombineIn<double>
                                 : CombineIn<float>)(executor, work);
}

}  // namespace gemops::window
