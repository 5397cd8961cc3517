// The contract between the CUDA map engine and an op group's kernels.

#ifndef GEMOPS_ENGINES_MAP_CUDA_ENGINE_H_
#define GEMOPS_ENGINES_MAP_CUDA_ENGINE_H_

#include <cstdint>

#include "gemops/ops/cuda/list.h"
#include "gemops/ops/cuda/walker.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"

namespace gemops::cuda {

// The kernels for one op and dtype, best first.
enum class Access {
  // The op's own, if it is tuned for the dtype.
  kVectors,          // 16 bytes at a time; nothing needs converting.
  kVectorsBySingle,  // Likewise, with one value of the last input for each.
  kVectorsByCycle,   // Likewise, whatever the rows; for arithmetic on floats.
  // Its op group's interpreter.
  kPacks,     // kPackElements at a time, of any dtypes.
  kFlat,      // Those over a dense output, whatever its rows; floats only.
  kTiles,     // Single elements; transposed inputs turn in shared memory.
  kElements,  // Single elements: anything at all.
  kStrips,    // A list of dense runs.
};

inline constexpr int kPackElements = 4;

// What one thread moves. With 2048 threads on a multiprocessor, either keeps at
// least the 32 KiB in flight that an H100 needs.
constexpr int VectorsPerThread(int inputs_in_vectors) {
  return inputs_in_vectors > 1 ? 1 : 2;
}
constexpr int ElementsPerThread(int element_bytes) {
  return element_bytes == 8 ? 4 : 8;
}

// A tile has a warp's worth of rows.
inline constexpr int kTileRows = 32;
constexpr int TileColumns(int element_bytes) {
  return 8 * ElementsPerThread(element_bytes);
}

// What does not depend on the number of slots.
struct MapSettings {
  Immediate parameters[kMaxParameters];
  int* zero_division;
  DType dtype;
  // The op, among those of its op group.
  uint8_t index;
  // Whether some input's vectors are not aligned.
  bool misaligned;

  // Of vectors, packs or elements.
  uint32_t count;
  // For vectors over one axis or by a cycle: the elements after the last whole
  // one.
  uint32_t tail;
};

// An input that moves along one axis alone, as the output's elements meet it in
// order: each of its `values` lasts for `hold` elements, and then they recur.
struct Cycle {
  Divider hold;
  Divider values;
  uint32_t stride;
};
inline constexpr int kCycleSlot = kSourceSlot + 1;

// A launch costs more the more it carries, so each kernel has just its slots.
template <int kSlotCount>
struct MapArguments : MapSettings {
  Slot slots[kSlotCount];
  // Inputs that stay put along the innermost axis.
  bool repeats[kSlotCount];

  // For kFlat: the bytes in a pack of each slot that is dense throughout, else
  // 0.
  uint8_t pack_bytes[kSlotCount];

  // For kVectorsByCycle: the last input.
  Cycle cycle;

  // For kTiles. Blocks go along the columns, then the rows, then the walker.
  bool turns[kSlotCount];
  struct TileAxis {
    uint32_t size;
    Divider tiles;
    uint32_t stride[kSlotCount];
  } columns, rows;

  Walker<uint32_t, kSlotCount> walker;
};

// The slots' dtypes hold for every strip, and so does which are immediates.
struct StripArguments : MapSettings {
  Slot slots[kStripSlots];
  bool repeats[kStripSlots];
  List<Strip> strips;
};

struct MapKernels : Compiled {
  const void* by_dtype[kDTypeCount][8];  // Then by Access.
  int index;
  int conditions;
  bool tests;
  // The interpreter has slots for the most that any op of the op group takes.
  int interpreted_outputs;
  int interpreted_inputs;
};

extern const Engine kMapEngine;

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_MAP_CUDA_ENGINE_H_
