#include <string_view>

#include "gemops/device/device.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/simd_target.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

namespace gemops {
namespace HWY_NAMESPACE {

const char* DispatchedTarget() { return hwy::TargetName(HWY_TARGET); }

}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(DispatchedTarget);

std::string_view SimdTargetName() {
  return HWY_DYNAMIC_DISPATCH(DispatchedTarget)();
}
#endif

}  // namespace gemops
