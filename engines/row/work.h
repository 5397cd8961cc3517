// The work of the row engine. Free of Abseil and Highway, for nvcc.
//
// The engine sees a tensor as [outer, length, inner]. A row is the `length`
// elements at one outer and one inner position. It is contiguous if `inner` is
// 1; otherwise it is strided, and is also called a column. The engine brings a
// row on chip, and runs a program over it.

#ifndef GEMOPS_ENGINES_ROW_WORK_H_
#define GEMOPS_ENGINES_ROW_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"

namespace gemops::row {

// A dense array in the memory of the device that runs a program.
struct Array {
  std::byte* data = nullptr;  // Null if the array is absent or empty.
  DType dtype = DType::kFloat32;
};

// How an element finds its weight and bias: by its position in the row, or by
// its channel.
enum class Weights : uint8_t { kNone, kByPosition, kByChannel };

// What the engine must know of a program; see program-inl.h.
struct RowRules {
  int inputs = 1;
  // The number of passes over each row. It sets the prefetch rate.
  int passes = 1;
  Weights weights = Weights::kNone;  // Only contiguous rows may have weights.
  // Whether the program calls Store or StoreKept, whether it calls StoreKept,
  // and whether it calls Accumulate.
  bool stores = false;
  bool keeps = false;
  bool accumulates = false;
  // Whether the output may be float32 for 16-bit inputs (`widens`), or float16
  // for float32 inputs (`narrows`).
  bool widens = false;
  bool narrows = false;
  // Whether the engine may cut a long row into pieces, and run the program on
  // each as if it were a row. Unless the program stores, it must then write a
  // partial for each piece.
  bool in_pieces = false;
  // Whether a GPU may run the program on a list of arrays; see
  // Engine::run_list.
  bool lists = false;
  // Whether the program gets specialized code: unrolled kernels on a GPU, and
  // loops for 16-bit floats on the CPU.
  bool hot = true;
  // Whether the program only ever runs on one long, contiguous row, so that a
  // GPU needs no kernels for columns or for short rows.
  bool is_flat = false;
};

struct Input {
  const std::byte* data = nullptr;
  int64_t outer_stride = 0;  // In elements. The other two axes are dense.
};

// Row number `o * inner + i` lies at outer position o and inner position i.
struct Rows {
  constexpr int64_t Count() const { return outer * inner; }

  DType dtype = DType::kFloat32;  // The inputs' dtype, a float.
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  Input inputs[2] = {};
  Array output = {};

  // The weight and the bias each have the inputs' dtype, or the dtype in which
  // the inputs are computed.
  Array weight = {};
  Array bias = {};
  // For Weights::kByChannel, a row is a group of channels of `channel_length`
  // elements each, and row number r belongs to group r % `groups`.
  int64_t channel_length = 1;
  int64_t groups = 1;

  // Makes a row write a partial even if it is not cut into pieces. For a
  // program that accumulates, Accumulate does nothing unless this is set.
  bool writes_partials = false;
};

template <class L>
struct alignas(16) RowPartial {
  L values[4];
};

// The partial results of a program, which task groups then merge. RowPartials
// are laid out as [row][piece]. Accumulated sums are laid out as
// [2][piece][length], where a piece is a subset of the rows.
struct Partials {
  Array array;  // Its data is null if the program wrote no partials.
  int64_t pieces = 1;
  int64_t piece_length = 0;  // The last piece may be shorter.
  int64_t length = 0;
};

// Which rows make up each statistic, such as one channel's mean. The rows are
// numbered as [layers][statistics][rows].
struct Grouping {
  constexpr int64_t RowsOfEach() const { return layers * rows; }
  constexpr int64_t Row(int64_t statistic, int64_t i) const {
    return (i / rows * statistics + statistic) * rows + i % rows;
  }
  constexpr int64_t StatisticOf(int64_t row) const {
    return row / rows % statistics;
  }

  int64_t layers = 1;
  int64_t statistics = 0;
  int64_t rows = 1;
};

// Work that is small compared with a pass over the rows, such as merging their
// partials. It has `count` parts, and one thread group does each part in
// float64.
struct TaskGroups {
  int64_t count;
  int64_t steps = 1;  // The most iterations that a part's loops take.
};

// A program's members as raw bytes, since each back end compiles its own copy
// of the program's type.
struct ProgramBytes {
  alignas(8) std::byte bytes[384];
};

struct Engine;  // See engine.h.

// A program as one back end has compiled it. Each back end derives its table of
// loops or kernels from this.
struct Compiled {
  const Engine* engine;
  RowRules rules;
};

}  // namespace gemops::row

#endif  // GEMOPS_ENGINES_ROW_WORK_H_
