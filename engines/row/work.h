// The Line engine's work. Free of Abseil and Highway, for nvcc.
//
// A tensor is seen as [outer, length, inner], and a line is the `length`
// elements at one outer and one inner position: a row if `inner` is 1, else a
// column. The engine brings a line on chip, and runs a program over it.

#ifndef GEMOPS_ENGINES_ROW_WORK_H_
#define GEMOPS_ENGINES_ROW_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"

namespace gemops::line {

// Dense numbers on the device that runs a program.
struct Array {
  std::byte* data = nullptr;  // Null if there are none.
  DType dtype = DType::kFloat32;
};

// What an element's weight and bias go by.
enum class Weights : uint8_t { kNone, kByPosition, kByChannel };

// What the engine must know of a program; see program-inl.h.
struct Rules {
  int inputs = 1;
  int passes = 1;                    // Over each line, for pacing prefetches.
  Weights weights = Weights::kNone;  // Any other is for rows only.
  // Which of these it calls: Store or StoreKept, StoreKept, Accumulate.
  bool stores = false;
  bool keeps = false;
  bool accumulates = false;
  // Whether it may store halves as float32, or float32 as float16.
  bool widens = false;
  bool narrows = false;
  // Whether it may be run on each piece of a long line, as if that were a line.
  // Unless it stores, it must then leave a summary.
  bool in_pieces = false;
  // Whether a GPU may run it on a list of arrays.
  bool lists = false;
  // Whether it is worth unrolled kernels on a GPU, and a CPU's loops for
  // halves.
  bool hot = true;
};

struct Input {
  const std::byte* data = nullptr;
  int64_t outer_stride = 0;  // In elements. The other two axes are dense.
};

// Line number `o * inner + i` lies at outer position o and inner position i.
struct Lines {
  constexpr int64_t Count() const { return outer * inner; }

  DType dtype = DType::kFloat32;  // A float: that of the inputs.
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  Input inputs[2] = {};
  Array output = {};

  // Each has the inputs' dtype, or the one that those are computed as.
  Array weight = {};
  Array bias = {};
  // For Weights::kByChannel: a row is a group of channels of `channel_length`
  // elements each, and the rows go round `groups` groups.
  int64_t channel_length = 1;
  int64_t groups = 1;

  // Whether summaries are left even by whole lines, and sums are accumulated.
  bool leaves = false;
  // Whether to start at the end, which whatever came before has left in cache.
  bool backwards = false;
};

template <class L>
struct alignas(16) Summary {
  L values[4];
};

// What a program left. Summaries lie as [line][piece]. Accumulated sums lie as
// [2][piece][length], where a piece is some of the lines.
struct Leftovers {
  Array array;  // Its data is null if the program left nothing.
  int64_t pieces = 1;
  int64_t piece_length = 0;  // The last may be shorter.
  int64_t length = 0;
};

// Which lines make up each statistic. They lie as [layers][statistics][lines].
struct Grouping {
  constexpr int64_t LinesOfEach() const { return layers * lines; }
  constexpr int64_t Line(int64_t statistic, int64_t i) const {
    return (i / lines * statistics + statistic) * lines + i % lines;
  }
  constexpr int64_t StatisticOf(int64_t line) const {
    return line / lines % statistics;
  }

  int64_t layers = 1;
  int64_t statistics = 0;
  int64_t lines = 1;
};

// Work that is small beside the lines', such as merging their summaries. A team
// of threads does each of `count` parts, in float64.
struct Teams {
  int64_t count;
  int64_t steps = 1;  // How many a team's loops take, at most.
};

// A program's members, as bytes: each back end has its own copy of its type.
struct Program {
  alignas(8) std::byte bytes[384];
};

struct Engine;  // See engine.h.

// A program, compiled by one back end. Each derives its table of loops from it.
struct Compiled {
  const Engine* engine;
  Rules rules;
};

}  // namespace gemops::line

#endif  // GEMOPS_ENGINES_ROW_WORK_H_
