// The contract between the CPU's pointwise engine and a kernel's loops.

#ifndef GEMOPS_POINTWISE_CPU_ENGINE_H_
#define GEMOPS_POINTWISE_CPU_ENGINE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/device/plan.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/kernel.h"

namespace gemops::cpu {

// Rows of elements in the dtype that the op computes in.
struct MapRows {
  enum class Form : uint8_t {
    kDense,
    kGapped,        // Elements are `column_stride` apart; see kMinGappedRow.
    kRepeated,      // One element stands for the whole row.
    kRepeatedWide,  // Likewise, but a float32 among 16-bit floats.
  };

  std::byte* data;
  int64_t row_stride;
  Form form;
  int64_t column_stride = 0;
};

// A loop gathers gapped inputs itself only from elements and rows this long,
// which fill a vector on any target, and not in place.
inline constexpr int64_t kMinGappedElementBytes = 4;
inline constexpr int64_t kMinGappedRow = 16;

struct MapTile {
  MapRows out;
  MapRows inputs[2];
  const Immediate* parameter;
  Extent extent;
  int64_t prefetch_bytes;
  bool streaming;
  bool in_place;
};

// Computes a tile. Returns false if it met an integer divisor of zero.
using MapLoop = bool (*)(const MapTile& tile);

struct MapLoops : Compiled {
  MapLoop by_dtype[kDTypeCount];
};

extern const Engine kMapEngine;

}  // namespace gemops::cpu

#endif  // GEMOPS_POINTWISE_CPU_ENGINE_H_
