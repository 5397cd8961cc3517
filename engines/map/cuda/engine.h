// The contract between the CUDA map engine and an op group's kernels.

#ifndef GEMOPS_ENGINES_MAP_CUDA_ENGINE_H_
#define GEMOPS_ENGINES_MAP_CUDA_ENGINE_H_

#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/ops/cuda/list.h"
#include "gemops/ops/cuda/walker.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"

namespace gemops::cuda {

// The kernels for one op and dtype, best first.
enum class Access {
  // The op's own kernels, if it is tuned for the dtype.
  kVectors,          // 16 bytes at a time; nothing needs converting.
  kVectorsBySingle,  // The same, with one value of the last input per vector.
  kVectorsByCycle,   // The same, spanning rows; for arithmetic on floats.
  // Kernels of the op group's interpreter.
  kPacks,     // kPackElements at a time, of any dtypes.
  kFlat,      // Packs that span the rows of a dense output; floats only.
  kTiles,     // Single elements; transposes inputs in shared memory.
  kElements,  // Single elements, in any layout.
  kStrips,    // A list of dense runs.
};

inline constexpr int kPackElements = 4;

// The vectors or elements that one thread moves. With 2048 threads on a
// multiprocessor, either keeps at least the 32 KiB in flight that an H100
// needs.
constexpr int VectorsPerThread(int inputs_in_vectors) {
  return inputs_in_vectors > 1 ? 1 : 2;
}
constexpr int ElementsPerThread(int element_bytes) {
  return element_bytes == 8 ? 4 : 8;
}

// The elements in a block's tile. Each of its sides is a power of two, and at
// most kThreads.
constexpr int TileArea(int element_bytes) {
  return kThreads * ElementsPerThread(element_bytes);
}

// The kernel arguments that do not depend on the number of slots.
struct MapSettings {
  Immediate parameters[kMaxParameters];
  int* zero_division;
  int* bad_index;
  DType dtype;
  // The op's index in its op group.
  uint8_t index;
  // Whether some input's vectors are not aligned.
  bool misaligned;
  // Whether the first block takes the last elements.
  bool descends = false;
  // For the vector kernels: whether a thread takes only one vector.
  bool is_spread = false;

  // The number of vectors, packs or elements to process.
  uint32_t count;
  // For the vector kernels, if the loop has one axis or uses a Cycle: the
  // number of elements after the last whole vector.
  uint32_t tail;
};

// An input that varies along only one axis. In the output's element order, each
// of its `values` values repeats for `hold` elements, and then the sequence
// starts again.
struct Cycle {
  Divider hold;
  Divider values;
  uint32_t stride;
};
inline constexpr int kCycleSlot = kSourceSlot + 1;

// Larger kernel arguments make a launch slower, so each kernel's have room for
// only its own slots.
template <int kSlotCount>
struct MapArguments : MapSettings {
  Slot slots[kSlotCount];
  // Whether each input is broadcast (stride 0) along the innermost axis.
  bool repeats[kSlotCount];

  // For kFlat: the bytes in a pack of each slot that is dense throughout, else
  // 0.
  uint8_t pack_bytes[kSlotCount];

  // For kVectorsByCycle: the last input.
  Cycle cycle;

  // For kTiles. `turns` marks the inputs that are transposed in shared memory.
  // The block index runs over `columns` fastest, then `rows`, then `walker`.
  bool turns[kSlotCount];
  struct TileAxis {
    uint32_t size;
    uint32_t shift;  // A tile spans 1 << shift of the axis.
    Divider tiles;
    uint32_t stride[kSlotCount];
  } columns, rows;

  Walker<uint32_t, kSlotCount> walker;
};

// The arguments of kStrips. All strips share the dtypes in `slots`, and agree
// on which slots are immediates.
struct StripArguments : MapSettings {
  Slot slots[kStripSlots];
  bool repeats[kStripSlots];
  List<Strip> strips;
};

struct MapKernels : Compiled {
  const void* by_dtype[kDTypeCount][8];  // The second index is an Access.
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
