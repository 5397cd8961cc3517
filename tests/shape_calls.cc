#include "tests/shape_calls.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/shape/cat.h"
#include "tests/reference.h"

namespace gemops::test {

Call CatOf(const std::vector<Array>& inputs, int64_t dim) {
  return {
      .op = "cat",
      .arguments = absl::StrCat("of ", inputs.size(), " along ", dim),
      .inputs = inputs,
      .allocate = [=](const Stream& stream,
                      Views in) { return AsTensors(Cat(stream, in, dim)); },
      .into = [=](const Stream& stream, Views in,
                  Outputs out) { return CatInto(stream, in, dim, out[0]); },
      .reference =
          [=](Views in, std::optional<DType> out) {
            return Expectations{reference::Cat(in, dim, out)};
          },
  };
}

}  // namespace gemops::test
