// The contract between the CPU's map engine and an op group's loops.

#ifndef GEMOPS_ENGINES_MAP_CPU_ENGINE_H_
#define GEMOPS_ENGINES_MAP_CPU_ENGINE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"

namespace gemops::cpu {

// Rows of elements in the dtype that the op computes in.
struct MapRows {
  enum class Form : uint8_t {
    kDense,
    kGapped,        // Elements are `column_stride` apart; see kMinGappedRow.
    kRepeated,      // One element stands for the whole row.
    kRepeatedWide,  // The same, but a float32 in an op on 16-bit floats.
  };

  std::byte* data;
  int64_t row_stride;
  Form form;
  int64_t column_stride;
};

// A tuned loop gathers gapped (strided) inputs itself only if the elements and
// the rows are at least this large, and the op is not in place. Such a row
// fills a vector on any SIMD target.
inline constexpr int64_t kMinGappedElementBytes = 4;
inline constexpr int64_t kMinGappedRow = 16;

// An op's bare arithmetic, on whole vectors of the type that it computes in.
// `slots` are the outputs and then the inputs. Like a MapLoop, it returns false
// if it met an integer divisor of zero, or a probability out of range.
using MapStep = bool (*)(std::byte* const* slots, const Immediate* parameters,
                         int64_t count);

struct MapTile {
  const Iteration* iteration;
  MapStep step;
  Extent extent;
  int64_t prefetch_bytes;
  bool streaming;
  bool in_place;
  MapRows slots[kMaxSlots];
};

using MapLoop = bool (*)(const MapTile& tile);

// One op's code, by the dtype that it computes in.
struct MapLoops : Compiled {
  MapStep steps[kDTypeCount];
  // Null where the op is not tuned, and its step is interpreted.
  MapLoop tuned[kDTypeCount];
  // Whether the tuned loops take gapped inputs.
  bool gathers;
  // As in MapRules.
  bool looks_up;
  // The time of an element's arithmetic, as the number of lanes that a core
  // could move meanwhile. 0 stands for what is bound by loads and stores.
  int cost;
};

extern const Engine kMapEngine;

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_MAP_CPU_ENGINE_H_
