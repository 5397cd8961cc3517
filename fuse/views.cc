#include "gemops/fuse/views.h"

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/graph.h"
#include "gemops/fuse/invoke.h"
#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

using Result = absl::StatusOr<Value>;
using List = std::vector<Value>;

// What a value of that type is, or nothing if `value` is one.
std::string_view Wanted(char type, const Value& value) {
  switch (type) {
    case 't':
      return value.As<View>() ? "" : "a tensor";
    case 'n':
      return value.As<Scalar>() ? "" : "a number";
    case 'i':
      return value.As<Scalar>() && AsDims(value) ? "" : "an int";
    case 'd':
      return AsDims(value) ? "" : "a list of ints";
    case 'l':
      return value.As<List>() ? "" : "a list";
    case 'y':
      return value.As<View>() || (value.As<DType>() &&
                                  internal::IsKnown(*value.As<DType>()))
                 ? ""
                 : "a dtype";
    default:
      return value.As<std::string>() ? "" : "a word";
  }
}

Result Wrapped(const absl::StatusOr<View>& view) {
  GEMOPS_RETURN_IF_ERROR(view.status());
  return Value(*view);
}

// `view` without those of `dims` that have size 1.
absl::StatusOr<View> Squeezed(const View& view, DimSpan dims) {
  uint64_t named = 0;
  for (const int64_t dim : dims) {
    GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, view.rank()));
    named |= uint64_t{1} << axis;
  }
  Dims sizes;
  Dims strides;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if ((named >> dim & 1) != 0 && view.sizes()[dim] == 1) continue;
    sizes.push_back(view.sizes()[dim]);
    strides.push_back(view.strides()[dim]);
  }
  return Restrided(view, sizes, strides);
}

Result Select(const Given& given) {
  const View& a = given.tensor();
  const int64_t index = given.integer(2);
  const int64_t stop =
      index == -1 || index == std::numeric_limits<int64_t>::max()
          ? std::numeric_limits<int64_t>::max()
          : index + 1;
  GEMOPS_DECLARE_OR_RETURN(one, a.Slice(given.integer(1), index, stop));
  const int dim = *WrapDim(given.integer(1), a.rank());
  if (one.sizes()[dim] != 1) {
    return absl::OutOfRangeError(absl::StrCat(
        "index ", index, " is out of range for size ", a.sizes()[dim]));
  }
  return Wrapped(Squeezed(one, {dim}));
}

Result Unsqueeze(const Given& given) {
  const View& a = given.tensor();
  GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(given.integer(1), a.rank() + 1));
  const int64_t stride = dim < a.rank() ? a.sizes()[dim] * a.strides()[dim] : 1;
  const View view = Restrided(a, Inserted(a.sizes(), dim, 1),
                              Inserted(a.strides(), dim, stride));
  GEMOPS_RETURN_IF_ERROR(view.Validate());
  return Value(view);
}

Result Chunks(const Given& given) {
  const View& a = given.tensor();
  const int64_t count = given.integer(1);
  GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(given.integer(2), a.rank()));
  if (a.rank() == 0 || count < 1 || count > Place::kMaxNodes ||
      a.sizes()[dim] % count != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("sizes ", DimsToString(a.sizes()), " do not make ", count,
                     " equal slices along dim ", dim));
  }
  const int64_t each = a.sizes()[dim] / count;
  List slices;
  for (int64_t i = 0; i < count; ++i) {
    slices.emplace_back(*a.Slice(dim, i * each, (i + 1) * each));
  }
  return Value(std::move(slices));
}

Result Pick(const Given& given) {
  const List& list = *given[0].As<List>();
  const auto index = static_cast<size_t>(given.integer(1));
  if (index < list.size()) return list[index];
  return absl::OutOfRangeError(
      absl::StrCat("a list of ", list.size(), " has no element ", index));
}

Result SizesOf(const Given& given) {
  List sizes;
  for (const int64_t size : given.tensor().sizes()) {
    sizes.emplace_back(Scalar(size));
  }
  return Value(std::move(sizes));
}

struct ViewStep {
  std::string_view name;
  std::string_view types;
  Result (*take)(const Given& given);
};

constexpr ViewStep kViewSteps[] = {
    {"chunk", "tii", Chunks},
    {"expand", "td",
     [](const Given& g) { return Wrapped(g.tensor().Expand(g.dims(1))); }},
    {"flip", "ti",
     [](const Given& g) { return Wrapped(g.tensor().Flip(g.integer(1))); }},
    {"permute", "td",
     [](const Given& g) { return Wrapped(g.tensor().Permute(g.dims(1))); }},
    {"pick", "li", Pick},
    {"select", "tii", Select},
    {"sizes", "t", SizesOf},
    {"slice", "tiIII",
     [](const Given& g) {
       return Wrapped(g.tensor().Slice(
           g.integer(1), g.integer(2),
           g.integer(3, std::numeric_limits<int64_t>::max()), g.integer(4, 1)));
     }},
    {"squeeze", "td",
     [](const Given& g) { return Wrapped(Squeezed(g.tensor(), g.dims(1))); }},
    {"transpose", "tii",
     [](const Given& g) {
       return Wrapped(g.tensor().Transpose(g.integer(1), g.integer(2)));
     }},
    {"unsqueeze", "ti", Unsqueeze},
};

}  // namespace

absl::Status Given::Check(std::string_view types) const {
  if (values_.size() > types.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it takes ", types.size(), " arguments, not ", values_.size()));
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (!has(i) && absl::ascii_isupper(types[i])) continue;
    const std::string_view wanted =
        Wanted(absl::ascii_tolower(types[i]), has(i) ? values_[i] : Value());
    if (wanted.empty()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("argument ", i + 1, " must be ", wanted));
  }
  return absl::OkStatus();
}

Dims Given::dims(size_t i) const {
  return has(i) ? AsDims(values_[i]).value_or(Dims()) : Dims();
}

DType Given::dtype(size_t i, DType otherwise) const {
  if (!has(i)) return otherwise;
  return values_[i].As<View>() ? tensor(i).dtype() : *values_[i].As<DType>();
}

std::optional<Result> TakeView(std::string_view step, const Given& given) {
  const auto* found = std::ranges::find(kViewSteps, step, &ViewStep::name);
  if (found == std::end(kViewSteps)) return std::nullopt;
  const absl::Status status = given.Check(found->types);
  return status.ok() ? found->take(given) : status;
}

View Restrided(const View& view, DimSpan sizes, DimSpan strides) {
  return {view.data(), view.dtype(), sizes, strides, view.device()};
}

}  // namespace gemops::fuse
