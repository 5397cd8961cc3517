// The contract between the CPU's row engine and an op group's loops.

#ifndef GEMOPS_ENGINES_ROW_CPU_ENGINE_H_
#define GEMOPS_ENGINES_ROW_CPU_ENGINE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/row/work.h"

namespace gemops::cpu {

// Some rows, or a piece of each, in the dtype of the loop. Either each row is
// contiguous, or the rows are the columns of a matrix whose width makes whole
// vectors.
struct RowTile {
  int64_t rows;
  int64_t length;
  // The number of the first row, and from each to the next.
  int64_t first_row;
  int64_t row_step;

  // Strides are in bytes, from one contiguous run of the tile to the next.
  const std::byte* inputs[2];
  int64_t input_strides[2];
  std::byte* output;  // Perhaps null.
  int64_t output_stride;
  // Whether the output's runs are whole cache lines, to be written with
  // non-temporal stores.
  bool streams;
  // Room for a row's results as they are computed, if the output cannot keep
  // them.
  std::byte* kept;

  // As in row::Rows.
  const std::byte* weight;
  const std::byte* bias;
  int64_t channel_length;
  int64_t groups;

  // Null, or this piece's partial for row 0, or the sums that Accumulate adds
  // to.
  std::byte* partials;
  int64_t pieces;

  // The addresses that the next tile reads, and how much of them to prefetch
  // for each element of each pass, in sixteenths of a byte. This keeps memory
  // busy while the current tile is computed.
  uintptr_t ahead[2];
  int64_t pace;
};

// The positions along the columns that share each load of the columns' factors.
inline constexpr int kBandRows = 4;

struct RowLoops : row::Compiled {
  using Loop = void (*)(const row::ProgramBytes& program, const RowTile& tile);

  // The loops for contiguous rows and for columns, by dtype. A 16-bit float may
  // have none, and is then staged as float32.
  Loop rows[kDTypeCount];
  Loop columns[kDTypeCount];
  // The loops for programs that only map columns, which read them in place.
  Loop bands[kDTypeCount];
  void (*task_groups)(const row::ProgramBytes& program, int64_t begin,
                      int64_t end);
  int vector_bytes;
};

extern const row::Engine kRowEngine;

// These load and store element `i` of an array of any float dtype.
double LoadNumber(row::Array array, int64_t i);
void StoreNumber(row::Array array, int64_t i, double value);

// Writes `count` adjacent numbers into `to`, `step` apart from `first` on.
void Scatter(const void* from, DType dtype, int64_t count, row::Array to,
             int64_t first, int64_t step);

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_ROW_CPU_ENGINE_H_
