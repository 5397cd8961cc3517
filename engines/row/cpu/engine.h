// The contract between the CPU's Line engine and a sheet's loops.

#ifndef GEMOPS_ENGINES_ROW_CPU_ENGINE_H_
#define GEMOPS_ENGINES_ROW_CPU_ENGINE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/row/work.h"

namespace gemops::cpu {

// Some lines, or a piece of each, in the dtype of the loop. They are the tile's
// rows, or its columns, which then make whole vectors.
struct LineTile {
  int64_t lines;
  int64_t length;
  // The number of the first line, and from each to the next.
  int64_t first_line;
  int64_t line_step;

  // Strides are in bytes, from row to row.
  const std::byte* inputs[2];
  int64_t input_strides[2];
  std::byte* output;  // Perhaps null.
  int64_t output_stride;
  // Whether its rows are whole cache lines, to be stored past the caches.
  bool streams;
  // Room for a row's results as they are computed, if the output cannot keep
  // them.
  std::byte* kept;

  // As in line::Lines.
  const std::byte* weight;
  const std::byte* bias;
  int64_t channel_length;
  int64_t groups;

  // Null, or else this piece's summary of line 0, or the sums to add to.
  std::byte* left;
  int64_t pieces;

  // What the next tile reads, and how much of it to prefetch for each element
  // of each pass, in 1/16 bytes. So memory is read while this tile is computed.
  uintptr_t ahead[2];
  int64_t pace;
};

// The rows that share each load of their columns' factors.
inline constexpr int kBandRows = 4;

struct LineLoops : line::Compiled {
  using Loop = void (*)(const line::Program& program, const LineTile& tile);

  // By dtype. Halves may have none, and are then staged as float32.
  Loop rows[kDTypeCount];
  Loop columns[kDTypeCount];
  // For columns that are only mapped, where they lie.
  Loop bands[kDTypeCount];
  void (*teams)(const line::Program& program, int64_t begin, int64_t end);
  int vector_bytes;
};

extern const line::Engine kLineEngine;

// One number of an array of any float.
double LoadNumber(line::Array array, int64_t i);
void StoreNumber(line::Array array, int64_t i, double value);

// Writes `count` adjacent numbers into `to`, `step` apart from `first` on.
void Scatter(const void* from, DType dtype, int64_t count, line::Array to,
             int64_t first, int64_t step);

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_ROW_CPU_ENGINE_H_
