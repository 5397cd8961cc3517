// View::ToString.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <ostream>
#include <string>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/view.h"

namespace gemops {
namespace {

// A tensor of more than kMaxWhole elements shows kEdge at each end of a dim.
constexpr int64_t kMaxWhole = 1000;
constexpr int64_t kEdge = 3;
// Many short dims cannot be elided that way, so the text is cut as well.
constexpr size_t kMaxText = 1 << 16;

float Float8Value(DType dtype, int bits) {
  const int fraction_bits = internal::TraitsOf(dtype).digits - 1;
  const int code = bits & 0x7F;
  const int exponent = std::max(code >> fraction_bits, 1);
  float size = std::ldexp(code - ((exponent - 1) << fraction_bits),
                          exponent - (0x3F >> fraction_bits) - fraction_bits);
  if (dtype == DType::kFloat8E5M2 ? code >= 0x7C : code == 0x7F) {
    size = code == 0x7C ? INFINITY : NAN;
  }
  return bits == code ? size : -size;
}

std::string ElementToString(DType dtype, const std::byte* data) {
  if (internal::IsStorageOnly(dtype)) {
    return absl::StrCat(Float8Value(dtype, std::to_integer<int>(*data)));
  }
  return VisitDType(dtype, [data]<class T>(T value) -> std::string {
    if constexpr (std::is_same_v<T, bool>) {
      return *data == std::byte{0} ? "false" : "true";
    } else if constexpr (std::is_arithmetic_v<T>) {
      std::memcpy(&value, data, sizeof(value));
      char text[32];
      return {text, std::to_chars(text, std::end(text), value).ptr};
    } else {
      std::memcpy(&value, data, sizeof(value));
      return absl::StrFormat("%.5g", static_cast<float>(value));
    }
  });
}

void AppendValues(const View& view, int dim, const std::byte* data,
                  std::string& text) {
  if (dim == view.rank()) {
    text += ElementToString(view.dtype(), data);
    return;
  }
  const std::string separator =
      dim == view.rank() - 1 ? ", " : ",\n" + std::string(dim + 1, ' ');
  const int64_t size = view.sizes()[dim];
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += separator;
    if (text.size() > kMaxText) {
      text += "...";
      break;
    }
    if (i == kEdge && size > 2 * kEdge && view.numel() > kMaxWhole) {
      absl::StrAppend(&text, "...", separator);
      i = size - kEdge;
    }
    AppendValues(view, dim + 1, data + i * ByteStride(view, dim), text);
  }
  text += ']';
}

}  // namespace

std::string View::ToString() const {
  if (const absl::Status status = Validate(); !status.ok()) {
    return absl::StrCat("invalid view: ", status.message());
  }
  std::string text = absl::StrCat(dtype_, DimsToString(sizes()));
  if (!device_.is_cpu()) return absl::StrCat(text, " on ", device_);
  if (numel() == 0) return text + " []";
  text += rank() > 1 ? '\n' : ' ';
  AppendValues(*this, 0, static_cast<const std::byte*>(data_), text);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const View& view) {
  return stream << view.ToString();
}

}  // namespace gemops
