// The Highway loops of one sheet of the Line engine; see ops/kernel.bzl.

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

#define GEMOPS_LINE GEMOPS_LANES
#define GEMOPS_EACH HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

#include "gemops/engines/row/program-inl.h"

template <class Program>
HWY_INLINE Program ProgramFrom(const line::Program& bytes) {
  Program program = {};
  std::memcpy(static_cast<void*>(&program), &bytes, sizeof(Program));
  return program;
}

#include "gemops/engines/row/cpu/band-inl.h"
#include "gemops/engines/row/cpu/line-inl.h"
#include "gemops/engines/row/cpu/team-inl.h"
#include GEMOPS_PROGRAMS

template <class Program>
constexpr cpu::LineLoops LoopsOf() {
  cpu::LineLoops loops = {
      {&cpu::kLineEngine, {}}, {}, {}, {}, nullptr, HWY_MAX_BYTES};
  if constexpr (ForLines<Program>) {
    loops.rules = Program::kRules;
    ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int index) {
      constexpr line::Rules kRules = Program::kRules;
      if constexpr (!kIsHalf<T> || (kRules.hot && HWY_MAX_BYTES > 16)) {
        loops.rows[index] = Line<Program, T, false>::RunTile;
        constexpr bool kOnlyMaps = kRules.stores && kRules.in_pieces;
        if constexpr (kOnlyMaps) loops.bands[index] = Band<Program, T>::RunTile;
        if constexpr (!kRules.accumulates &&
                      kRules.weights != line::Weights::kByChannel &&
                      (!kIsHalf<T> || (kRules.in_pieces && !kOnlyMaps))) {
          loops.columns[index] = Line<Program, T, true>::RunTile;
        }
      }
    });
  } else {
    loops.teams = Team::Run<Program>;
  }
  return loops;
}

template <class... All>
const line::Compiled* LoopsIn(Programs<All...>, int index) {
  static constexpr cpu::LineLoops kLoops[] = {LoopsOf<All>()...};
  return &kLoops[index];
}

const line::Compiled* Loops(int index) { return LoopsIn(OpGroup(), index); }

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops::compiled {

using namespace lanes;  // NOLINT: the targets' namespaces are there.
HWY_EXPORT(Loops);

const line::Compiled* GEMOPS_ENTRY(int index) {
  return HWY_DYNAMIC_DISPATCH(Loops)(index);
}

}  // namespace gemops::compiled
#endif
