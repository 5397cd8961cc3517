#include "tests/reduce_calls.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "gemops/reduce/count_nonzero.h"
#include "gemops/reduce/max.h"
#include "gemops/reduce/mean.h"
#include "tests/reference.h"

namespace gemops::test {
namespace {

std::string Describe(DimSpan dims, bool keepdim = false) {
  return absl::StrCat("over ", Format(dims), keepdim ? " keepdim" : "");
}

}  // namespace

Call CountNonzeroOf(const Array& input, DimSpan dims) {
  const Dims over(dims.begin(), dims.end());
  return {
      .op = "count_nonzero",
      .arguments = Describe(dims),
      .inputs = {input},
      .allocate =
          [=](const Stream& stream, Views in) {
            return AsTensors(CountNonzero(stream, in[0], over));
          },
      .into =
          [=](const Stream& stream, Views in, Outputs out) {
            return CountNonzeroInto(stream, in[0], over, out[0]);
          },
      .reference =
          [=](Views in, std::optional<DType>) {
            return Expectations{reference::CountNonzero(in[0], over)};
          },
  };
}

Call MaxOf(const Array& input) {
  return {
      .op = "max",
      .arguments = "over everything",
      .inputs = {input},
      .allocate = [](const Stream& stream,
                     Views in) { return AsTensors(Max(stream, in[0])); },
      .into = [](const Stream& stream, Views in,
                 Outputs out) { return MaxInto(stream, in[0], out[0]); },
      .reference =
          [](Views in, std::optional<DType>) {
            return Expectations{reference::Max(in[0])};
          },
  };
}

Call MaxAlong(const Array& input, int64_t dim, bool keepdim) {
  return {
      .op = "max",
      .arguments = Describe({dim}, keepdim),
      .inputs = {input},
      .output_count = 2,
      .allocate =
          [=](const Stream& stream, Views in) {
            return AsTensors(Max(stream, in[0], dim, keepdim));
          },
      .into =
          [=](const Stream& stream, Views in, Outputs out) {
            return MaxInto(stream, in[0], dim, keepdim, out[0], out[1]);
          },
      .reference =
          [=](Views in, std::optional<DType>) {
            return Expectations{reference::MaxValues(in[0], dim, keepdim),
                                reference::MaxIndices(in[0], dim, keepdim)};
          },
  };
}

Call MeanOf(const Array& input, DimSpan dims, bool keepdim,
            std::optional<DType> dtype) {
  const Dims over(dims.begin(), dims.end());
  return {
      .op = "mean",
      .arguments = absl::StrCat(Describe(dims, keepdim), " as ",
                                dtype.value_or(input.dtype())),
      .inputs = {input},
      .allocate =
          [=](const Stream& stream, Views in) {
            return AsTensors(Mean(stream, in[0], over, keepdim, dtype));
          },
      .into =
          [=](const Stream& stream, Views in, Outputs out) {
            return MeanInto(stream, in[0], over, keepdim, dtype, out[0]);
          },
      .reference =
          [=](Views in, std::optional<DType> out) {
            return Expectations{reference::Mean(in[0], over, keepdim,
                                                out.has_value() ? out : dtype)};
          },
  };
}

}  // namespace gemops::test
