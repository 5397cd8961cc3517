// The contract between the CPU's row engine and an op group's loops.

#ifndef GEMOPS_ENGINES_ROW_CPU_ENGINE_H_
#define GEMOPS_ENGINES_ROW_CPU_ENGINE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/row/work.h"

namespace gemops::cpu {

// One call's work for a loop: several rows, or one piece of each, in the loop's
// dtype. Either each row is contiguous, or the rows are the columns of a matrix
// whose width is a whole number of vectors.
struct RowTile {
  int64_t rows;
  int64_t length;
  // The row number of the tile's first row, and the step in row numbers between
  // its rows.
  int64_t first_row;
  int64_t row_step;

  // Strides are in bytes, from one contiguous run of the tile to the next.
  const std::byte* inputs[2];
  int64_t input_strides[2];
  std::byte* output;  // Null if there is no output.
  int64_t output_stride;
  // Whether the output's runs are whole cache lines, to be written with
  // non-temporal stores.
  bool streams;
  // A buffer for one row's SumKeeping results, or null if they are kept in the
  // output.
  std::byte* kept;

  // As in row::Rows.
  const std::byte* weight;
  const std::byte* bias;
  int64_t channel_length;
  int64_t groups;

  // Points to this piece's partial for row 0, or to the sums that Accumulate
  // adds to. Null if the program writes no partials.
  std::byte* partials;
  int64_t pieces;

  // The addresses that the next tile reads, and how much of them to prefetch
  // for each element of each pass, in sixteenths of a byte. This keeps memory
  // busy while the current tile is computed.
  uintptr_t ahead[2];
  int64_t pace;
};

// The matrix rows in a band (see band-inl.h). They share one load of the
// per-column values.
inline constexpr int kBandRows = 4;

struct RowLoops : row::Compiled {
  using Loop = void (*)(const row::ProgramBytes& program, const RowTile& tile);

  // The loops for contiguous rows and for columns, by dtype. A 16-bit float may
  // have none, and is then staged as float32.
  Loop rows[kDTypeCount];
  Loop columns[kDTypeCount];
  // The loops for programs that are elementwise on columns, which they read in
  // place; see band-inl.h.
  Loop bands[kDTypeCount];
  void (*task_groups)(const row::ProgramBytes& program, int64_t begin,
                      int64_t end);
  int vector_bytes;
};

extern const row::Engine kRowEngine;

// These load and store element `i` of an array of any float dtype.
double LoadNumber(row::Array array, int64_t i);
void StoreNumber(row::Array array, int64_t i, double value);

// Converts `count` contiguous numbers and stores them in `to`, at indices
// `first`, `first + step` and so on.
void Scatter(const void* from, DType dtype, int64_t count, row::Array to,
             int64_t first, int64_t step);

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_ROW_CPU_ENGINE_H_
