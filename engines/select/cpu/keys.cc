#include "gemops/engines/select/cpu/keys.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/select/cpu/keys.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

// Computes the keys and their range. It is scalar code that the compiler
// vectorizes, so that it can share Ranking::KeyOf with the GPU.
template <class Bits>
typename select::KeyLoops<Bits>::Range Make(select::Ranking ranking,
                                            const Bits* HWY_RESTRICT elements,
                                            int64_t count,
                                            Bits* HWY_RESTRICT keys) {
  auto least = static_cast<Bits>(-1);
  Bits greatest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Bits key = keys[i] = ranking.KeyOf(elements[i]);
    least = key < least ? key : least;
    greatest = key > greatest ? key : greatest;
  }
  return {least, greatest};
}

template <class Bits>
void FindMinima(const Bits* keys, int64_t count, int64_t groups,
                uint64_t* minima) {
  const hn::CappedTag<Bits, select::kGroupMultiple> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t group = 0; group < groups; group += kLanes) {
    auto least = hn::LoadU(d, keys + group);
    for (int64_t i = group + groups; i + kLanes <= count; i += groups) {
      least = hn::Min(least, hn::LoadU(d, keys + i));
    }
    std::ranges::copy(Spilled(least).lane, minima + group);
  }
}

template <class Bits>
int64_t Sift(const Bits* keys, int64_t count, Bits limit, int64_t ties,
             int64_t* positions) {
  const hn::ScalableTag<Bits> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t found = 0;
  const auto take = [&](int64_t i) {
    const bool is_tie = keys[i] == limit;
    positions[found] = i;
    found += keys[i] < limit || (is_tie && ties > 0);
    ties -= is_tie;
  };
  int64_t first = 0;
  for (const auto limits = hn::Set(d, limit); first + kLanes <= count;
       first += kLanes) {
    const auto v = hn::LoadU(d, keys + first);
    uint64_t bits =
        hn::BitsFromMask(d, ties > 0 ? hn::Le(v, limits) : hn::Lt(v, limits));
    for (; bits != 0; bits &= bits - 1) take(first + std::countr_zero(bits));
  }
  for (; first < count; ++first) take(first);
  return found;
}

template <class Bits>
constexpr select::KeyLoops<Bits> kLoops = {Make<Bits>, FindMinima<Bits>,
                                           Sift<Bits>};

const select::AllKeyLoops* OwnKeyLoops() {
  static constexpr select::AllKeyLoops kAll = {
      kLoops<uint16_t>, kLoops<uint32_t>, kLoops<uint64_t>};
  return &kAll;
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(OwnKeyLoops);
}  // namespace lanes

const select::AllKeyLoops& select::FindKeyLoops() {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  return *HWY_DYNAMIC_DISPATCH(OwnKeyLoops)();
}

}  // namespace gemops
#endif
