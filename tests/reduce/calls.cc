#include "tests/reduce/calls.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "gemops/reduce/all.h"
#include "gemops/reduce/amax.h"
#include "gemops/reduce/amin.h"
#include "gemops/reduce/any.h"
#include "gemops/reduce/argmax.h"
#include "gemops/reduce/argmin.h"
#include "gemops/reduce/count_nonzero.h"
#include "gemops/reduce/max.h"
#include "gemops/reduce/mean.h"
#include "gemops/reduce/min.h"
#include "gemops/reduce/sum.h"
#include "tests/reference/reference.h"

namespace gemops::test {
namespace {

using reference::End;
using Oracle =
    std::function<reference::Expected(const View&, std::optional<DType> out)>;

Dims Own(DimSpan dims) { return Dims(dims.begin(), dims.end()); }

std::optional<int64_t> OneDim(DimSpan dims) {
  return dims.empty() ? std::nullopt : std::optional(dims[0]);
}

std::string Describe(DimSpan dims, bool keepdim = false) {
  return absl::StrCat("over ", Format(dims), keepdim ? " keepdim" : "");
}

// A call of an op whose two forms both take `arguments` after the input.
template <class... Arguments>
struct Forms {
  absl::StatusOr<Tensor> (*allocate)(const Stream&, const View&, Arguments...);
  absl::Status (*into)(const Stream&, const View&, Arguments..., const Output&);

  Call Of(const char* op, const std::string& description, const Array& input,
          const Oracle& oracle, const auto&... arguments) const {
    return {
        .op = op,
        .arguments = description,
        .inputs = {input},
        .allocate =
            [=, *this](const Stream& stream, Views in) {
              return AsTensors(allocate(stream, in[0], arguments...));
            },
        .into =
            [=, *this](const Stream& stream, Views in, Outputs out) {
              return into(stream, in[0], arguments..., out[0]);
            },
        .reference =
            [=](Views in, std::optional<DType> out) {
              return Expectations{oracle(in[0], out)};
            },
    };
  }
};

Oracle OracleOf(decltype(reference::Extremum)* find, End end, DimSpan dims,
                bool keepdim) {
  return [=, over = Own(dims)](const View& input, std::optional<DType>) {
    return find(end, input, over, keepdim);
  };
}

// `dtype` holds unless there is a destination.
Oracle OracleOf(decltype(reference::Sum)* fold, DimSpan dims, bool keepdim,
                std::optional<DType> dtype = std::nullopt) {
  return [=, over = Own(dims)](const View& input, std::optional<DType> out) {
    return fold(input, over, keepdim, out.has_value() ? out : dtype);
  };
}

Call Along(End end, const Array& input, int64_t dim, bool keepdim) {
  const bool is_max = end == End::kGreatest;
  return {
      .op = is_max ? "max" : "min",
      .arguments = Describe({dim}, keepdim),
      .inputs = {input},
      .output_count = 2,
      .allocate =
          [=](const Stream& stream, Views in) {
            return AsTensors(is_max ? Max(stream, in[0], dim, keepdim)
                                    : Min(stream, in[0], dim, keepdim));
          },
      .into =
          [=](const Stream& stream, Views in, Outputs out) {
            return is_max
                       ? MaxInto(stream, in[0], dim, keepdim, out[0], out[1])
                       : MinInto(stream, in[0], dim, keepdim, out[0], out[1]);
          },
      .reference =
          [=](Views in, std::optional<DType>) {
            return Expectations{
                reference::FirstValue(end, in[0], {dim}, keepdim),
                reference::FirstIndex(end, in[0], {dim}, keepdim)};
          },
  };
}

Call Total(const char* op, Forms<DimSpan, bool, std::optional<DType>> forms,
           decltype(reference::Sum)* fold, const Array& input, DimSpan dims,
           bool keepdim, std::optional<DType> dtype) {
  return forms.Of(op,
                  absl::StrCat(Describe(dims, keepdim), " as ",
                               dtype.value_or(input.dtype())),
                  input, OracleOf(fold, dims, keepdim, dtype), Own(dims),
                  keepdim, dtype);
}

}  // namespace

Call CountNonzeroOf(const Array& input, DimSpan dims) {
  const auto oracle = [over = Own(dims)](const View& in, std::optional<DType>) {
    return reference::CountNonzero(in, over);
  };
  return Forms<DimSpan>{CountNonzero, CountNonzeroInto}.Of(
      "count_nonzero", Describe(dims), input, oracle, Own(dims));
}

Call MaxOf(const Array& input) {
  return Forms<>{Max, MaxInto}.Of(
      "max", "over everything", input,
      OracleOf(reference::Extremum, End::kGreatest, {}, false));
}

Call MaxAlong(const Array& input, int64_t dim, bool keepdim) {
  return Along(End::kGreatest, input, dim, keepdim);
}

Call AmaxOf(const Array& input, DimSpan dims, bool keepdim) {
  return Forms<DimSpan, bool>{Amax, AmaxInto}.Of(
      "amax", Describe(dims, keepdim), input,
      OracleOf(reference::Extremum, End::kGreatest, dims, keepdim), Own(dims),
      keepdim);
}

Call ArgmaxOf(const Array& input, DimSpan dims, bool keepdim) {
  return Forms<std::optional<int64_t>, bool>{Argmax, ArgmaxInto}.Of(
      "argmax", Describe(dims, keepdim), input,
      OracleOf(reference::FirstIndex, End::kGreatest, dims, keepdim),
      OneDim(dims), keepdim);
}

Call MinOf(const Array& input) {
  return Forms<>{Min, MinInto}.Of(
      "min", "over everything", input,
      OracleOf(reference::Extremum, End::kLeast, {}, false));
}

Call MinAlong(const Array& input, int64_t dim, bool keepdim) {
  return Along(End::kLeast, input, dim, keepdim);
}

Call AminOf(const Array& input, DimSpan dims, bool keepdim) {
  return Forms<DimSpan, bool>{Amin, AminInto}.Of(
      "amin", Describe(dims, keepdim), input,
      OracleOf(reference::Extremum, End::kLeast, dims, keepdim), Own(dims),
      keepdim);
}

Call ArgminOf(const Array& input, DimSpan dims, bool keepdim) {
  return Forms<std::optional<int64_t>, bool>{Argmin, ArgminInto}.Of(
      "argmin", Describe(dims, keepdim), input,
      OracleOf(reference::FirstIndex, End::kLeast, dims, keepdim), OneDim(dims),
      keepdim);
}

Call AnyOf(const Array& input, DimSpan dims, bool keepdim) {
  return Forms<DimSpan, bool>{Any, AnyInto}.Of(
      "any", Describe(dims, keepdim), input,
      OracleOf(reference::Any, dims, keepdim), Own(dims), keepdim);
}

Call AllOf(const Array& input, DimSpan dims, bool keepdim) {
  return Forms<DimSpan, bool>{All, AllInto}.Of(
      "all", Describe(dims, keepdim), input,
      OracleOf(reference::All, dims, keepdim), Own(dims), keepdim);
}

Call SumOf(const Array& input, DimSpan dims, bool keepdim,
           std::optional<DType> dtype) {
  return Total("sum", {Sum, SumInto}, reference::Sum, input, dims, keepdim,
               dtype);
}

Call MeanOf(const Array& input, DimSpan dims, bool keepdim,
            std::optional<DType> dtype) {
  return Total("mean", {Mean, MeanInto}, reference::Mean, input, dims, keepdim,
               dtype);
}

}  // namespace gemops::test
