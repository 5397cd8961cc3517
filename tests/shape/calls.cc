#include "tests/shape/calls.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/shape/cat.h"
#include "gemops/shape/copy.h"
#include "gemops/shape/fill.h"
#include "gemops/shape/stack.h"
#include "tests/reference/reference.h"

namespace gemops::test {
namespace {

Call Join(const char* op, decltype(Cat)* allocate, decltype(CatInto)* into,
          decltype(reference::Cat)* oracle, const std::vector<Array>& inputs,
          int64_t dim) {
  return {
      .op = op,
      .arguments = absl::StrCat("of ", inputs.size(), " along ", dim),
      .inputs = inputs,
      .allocate =
          [=](const Stream& stream, Views in) {
            return AsTensors(allocate(stream, in, dim));
          },
      .into = [=](const Stream& stream, Views in,
                  Outputs out) { return into(stream, in, dim, out[0]); },
      .reference =
          [=](Views in, std::optional<DType> out) {
            return Expectations{oracle(in, dim, out)};
          },
  };
}

}  // namespace

Call CatOf(const std::vector<Array>& inputs, int64_t dim) {
  return Join("cat", Cat, CatInto, reference::Cat, inputs, dim);
}

Call StackOf(const std::vector<Array>& inputs, int64_t dim) {
  return Join("stack", Stack, StackInto, reference::Stack, inputs, dim);
}

Call CopyOf(const Array& source, std::optional<DType> dtype) {
  return {
      .op = "copy",
      .arguments = absl::StrCat("as ", dtype.value_or(source.dtype())),
      .inputs = {source},
      .allocate =
          [=](const Stream& stream, Views in) {
            return AsTensors(Copy(stream, in[0], dtype));
          },
      .into = [](const Stream& stream, Views in,
                 Outputs out) { return CopyInto(stream, in[0], out[0]); },
      .reference =
          [=](Views in, std::optional<DType> out) {
            return Expectations{reference::Copy(
                in[0], out.value_or(dtype.value_or(in[0].dtype())))};
          },
  };
}

Call FillOf(Number value, DType dtype, DimSpan sizes) {
  const TensorSpec spec = {dtype, Dims(sizes.begin(), sizes.end()),
                           Arrange(sizes).strides};
  return {
      .op = "fill",
      .arguments = absl::StrCat("with ", value.ToString()),
      .inputs = {},
      .allocate =
          [=](const Stream& stream, Views) {
            return AsTensors(Fill(stream, AsScalar(value), dtype, spec.sizes));
          },
      .into =
          [=](const Stream& stream, Views, Outputs out) {
            return FillInto(stream, AsScalar(value),
                            out[0].Resolve(spec).value());
          },
      .reference =
          [=](Views, std::optional<DType>) {
            return Expectations{reference::Fill(value, dtype, spec.sizes)};
          },
  };
}

}  // namespace gemops::test
