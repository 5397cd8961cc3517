// Nearest upsampling and padding on the CPU, a row at a time.

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "gemops/engines/window/cpu/kernels.h"
#include "gemops/ops/cpu/interleave.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/workspace.h"

namespace gemops::window {
namespace {

using cpu::CeilDiv;

// The time that starting a row takes; see cpu::ParallelForBytes().
constexpr double kRowBytes = 256;

// Copies columns [first, first + count) of any row.
class RowCopier {
 public:
  RowCopier(const Work& work, int first, int count)
      : pixel_bytes_(int64_t{work.channels} * SizeOf(work.dtype)),
        sources_(count) {
    bool doubles = work.channels == 1;
    for (int x = 0, start = 0; x < count; ++x) {
      sources_[x] = CopiedInput(work.method, work.columns, first + x);
      doubles &= sources_[x] == sources_[0] + x / 2;
      if (x > 0 && sources_[x] != sources_[x - 1] + 1) start = x;
      if (x + 1 - start > run_end_ - run_begin_) {
        run_begin_ = start;
        run_end_ = x + 1;
      }
    }
    if (doubles) doubled_ = work.dtype;
  }

  void Copy(const std::byte* from, std::byte* to) const {
    const int64_t count = std::ssize(sources_);
    if (doubled_) {
      std::byte* const row = const_cast<std::byte*>(At(from, 0));
      const int64_t pairs = cpu::Interleave(
          {row, row, row}, 2, cpu::Tile::Dense(to, *doubled_, 2), count / 2);
      return Gather(from, to, 2 * pairs, count);
    }
    Gather(from, to, 0, run_begin_);
    std::memcpy(to + run_begin_ * pixel_bytes_, At(from, run_begin_),
                (run_end_ - run_begin_) * pixel_bytes_);
    Gather(from, to, run_end_, count);
  }

 private:
  const std::byte* At(const std::byte* row, int64_t x) const {
    return row + sources_[x] * pixel_bytes_;
  }

  void Gather(const std::byte* from, std::byte* to, int64_t begin,
              int64_t end) const {
    const int* const sources = sources_.data();
    // With a constant size, each copy is one or two moves.
    const auto gather = [=](int64_t bytes) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int64_t x = begin; x < end; ++x) {
        std::memcpy(to + x * bytes, from + sources[x] * bytes, bytes);
      }
    };
    // clang-format off
    switch (pixel_bytes_) {
      case 1: return gather(1);
      case 2: return gather(2);
      case 3: return gather(3);
      case 4: return gather(4);
      case 6: return gather(6);
      case 8: return gather(8);
      case 12: return gather(12);
      case 16: return gather(16);
      default: return gather(pixel_bytes_);
    }
    // clang-format on
  }

  const int64_t pixel_bytes_;
  std::vector<int> sources_;
  // The longest range of columns that are adjacent in the source too.
  int64_t run_begin_ = 0;
  int64_t run_end_ = 0;
  // The dtype, if each element is simply written twice.
  std::optional<DType> doubled_;
};

// Writes rows [begin, end), which are numbered through all the planes, of the
// strip of `width` columns from `first` on.
void CopyStrip(const Work& work, int first, int width, int64_t begin,
               int64_t end, bool streams) {
  const RowCopier copier(work, first, width);
  const int64_t pixel_bytes = int64_t{work.channels} * SizeOf(work.dtype);
  const int64_t bytes = width * pixel_bytes;
  const int64_t source_pitch = work.columns.input * pixel_bytes;
  const cpu::Tile result = {work.result + first * pixel_bytes, DType::kUInt8,
                            work.columns.output * pixel_bytes, 1};
  // To be stored past the caches, rows are first put together in a buffer.
  const cpu::Borrowed<cpu::Stage> stage;
  streams &= bytes <= cpu::kStageBytes;
  const int64_t batch =
      streams ? CeilDiv(cpu::kLinearStageBytes, bytes) : end - begin;
  int64_t plane = begin / work.rows.output;
  int y = static_cast<int>(begin % work.rows.output);
  for (int64_t top = begin; top < end; top += batch) {
    const int64_t rows = std::min(batch, end - top);
    const cpu::Tile to =
        streams ? cpu::Tile::Dense(stage->bytes, DType::kUInt8, bytes)
                : result.At(top, 0);
    const std::byte* previous = nullptr;
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* const from =
          work.source +
          (plane * work.rows.input + CopiedInput(work.method, work.rows, y)) *
              source_pitch;
      if (from == previous) {
        std::memcpy(to.At(row, 0).data, to.At(row - 1, 0).data, bytes);
      } else {
        for (int64_t at = 0;
             at < std::min(source_pitch, cpu::kMapPrefetchBytes);
             at += cpu::kCacheLine) {
          cpu::Prefetch(from, cpu::kMapPrefetchBytes + at);
        }
        copier.Copy(from, to.At(row, 0).data);
      }
      previous = from;
      if (++y == work.rows.output) {
        y = 0;
        ++plane;
      }
    }
    if (streams) cpu::CopyTile(to, result.At(top, 0), {rows, bytes}, true);
  }
  if (streams) cpu::FinishStreaming();
}

}  // namespace

void CopyPixels(Executor& executor, const Work& work) {
  const int64_t pixel_bytes = int64_t{work.channels} * SizeOf(work.dtype);
  // An even width, so that no strip parts the two copies of a pixel.
  const int64_t width =
      std::max<int64_t>(cpu::kStageBytes / pixel_bytes / 2, 1) * 2;
  const int64_t strips = CeilDiv(work.columns.output, width);
  const int64_t rows = work.planes * work.rows.output;
  const double bytes = static_cast<double>(work.planes) *
                       (work.source_plane() + work.result_plane()) *
                       SizeOf(work.dtype);
  const bool streams = bytes >= cpu::StreamingBytes();
  cpu::ParallelForBytes(
      executor, strips * rows, bytes + kRowBytes * static_cast<double>(rows),
      [&](int64_t begin, int64_t end) {
        while (begin < end) {
          const int64_t first = begin / rows * width;
          const int64_t row = begin % rows;
          const int64_t count = std::min(rows - row, end - begin);
          CopyStrip(
              work, static_cast<int>(first),
              static_cast<int>(std::min(width, work.columns.output - first)),
              row, row + count, streams);
          begin += count;
        }
      });
}

}  // namespace gemops::window
