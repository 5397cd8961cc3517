// The Highway loops of one op group of the row engine; see ops/kernel.bzl.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/row/cpu/engine.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tuning.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/row/cpu/loops.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

#define GEMOPS_ROW_INLINE GEMOPS_LANES
#define GEMOPS_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

#include "gemops/engines/row/program-inl.h"

template <class Program>
HWY_INLINE Program ProgramFrom(const row::ProgramBytes& bytes) {
  Program program = {};
  std::memcpy(static_cast<void*>(&program), &bytes, sizeof(Program));
  return program;
}

#include "gemops/engines/row/cpu/band-inl.h"
#include "gemops/engines/row/cpu/row-inl.h"
#include "gemops/engines/row/cpu/task_group-inl.h"
#include GEMOPS_PROGRAMS

template <class Program>
constexpr cpu::RowLoops LoopsOf() {
  cpu::RowLoops loops = {{&cpu::kRowEngine, {}}, {}, {}, {}, nullptr,
                         HWY_MAX_BYTES};
  if constexpr (ForRows<Program>) {
    loops.rules = Program::kRules;
    ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int index) {
      constexpr row::RowRules kRules = Program::kRules;
      if constexpr (!kIsHalf<T> || (kRules.hot && HWY_MAX_BYTES > 16)) {
        loops.rows[index] = Row<Program, T, false>::RunTile;
        constexpr bool kOnlyMaps = kRules.stores && kRules.in_pieces;
        if constexpr (kOnlyMaps) loops.bands[index] = Band<Program, T>::RunTile;
        if constexpr (!kRules.accumulates &&
                      kRules.weights != row::Weights::kByChannel &&
                      (!kIsHalf<T> || (kRules.in_pieces && !kOnlyMaps))) {
          loops.columns[index] = Row<Program, T, true>::RunTile;
        }
      }
    });
  } else {
    loops.task_groups = TaskGroup::Run<Program>;
  }
  return loops;
}

template <class... All>
const row::Compiled* LoopsIn(Programs<All...>, int index) {
  static constexpr cpu::RowLoops kLoops[] = {LoopsOf<All>()...};
  return &kLoops[index];
}

const row::Compiled* Loops(int index) { return LoopsIn(OpGroup(), index); }

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops::compiled {

using namespace lanes;  // NOLINT: the targets' namespaces are there.
HWY_EXPORT(Loops);

const row::Compiled* GEMOPS_ENTRY(int index) {
  return HWY_DYNAMIC_DISPATCH(Loops)(index);
}

}  // namespace gemops::compiled
#endif
