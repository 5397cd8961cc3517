#include "gemops/device/device.h"

#include <ostream>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/vendor.h"

namespace gemops {

std::string Device::ToString() const {
  return is_cpu() ? "cpu" : absl::StrCat(VendorName(), ":", index_);
}

std::ostream& operator<<(std::ostream& stream, Device device) {
  return stream << device.ToString();
}

std::string_view VendorName() { return vendor::Name(); }

}  // namespace gemops
