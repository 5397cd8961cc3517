#include "tests/scan/calls.h"

#include <functional>
#include <tuple>

#include "gemops/scan/cumulative.h"
#include "gemops/scan/sort.h"
#include "tests/reference/scan.h"

namespace gemops::test {
namespace {

using reference::End;

template <int kOutputs, class Allocate, class Into, class Oracle,
          class... Arguments>
Call Along(const char* op, Allocate allocate, Into into, Oracle oracle,
           const Array& x, Arguments... arguments) {
  return CallOfForms<kOutputs>(
      op, {x}, allocate, into,
      [=](Views in) { return std::tuple(in[0], arguments...); }, oracle);
}

}  // namespace

Call CumsumOf(const Array& x, int64_t dim, std::optional<DType> dtype) {
  return Along<1>("cumsum", Cumsum, CumsumInto, reference::Cumsum, x, dim,
                  dtype);
}

Call CumprodOf(const Array& x, int64_t dim, std::optional<DType> dtype) {
  return Along<1>("cumprod", Cumprod, CumprodInto, reference::Cumprod, x, dim,
                  dtype);
}

Call LogcumsumexpOf(const Array& x, int64_t dim) {
  return Along<1>("logcumsumexp", Logcumsumexp, LogcumsumexpInto,
                  reference::Logcumsumexp, x, dim);
}

Call CummaxOf(const Array& x, int64_t dim) {
  return Along<2>("cummax", Cummax, CummaxInto,
                  std::bind_front(reference::RunningExtremum, End::kGreatest),
                  x, dim);
}

Call CumminOf(const Array& x, int64_t dim) {
  return Along<2>("cummin", Cummin, CumminInto,
                  std::bind_front(reference::RunningExtremum, End::kLeast), x,
                  dim);
}

Call SortOf(const Array& x, int64_t dim, bool descending) {
  return Along<2>(
      "sort", Sort, SortInto,
      [](const auto&... all) { return reference::Sorted(all...); }, x, dim,
      descending);
}

Call ArgsortOf(const Array& x, int64_t dim, bool descending) {
  return Along<1>(
      "argsort", Argsort, ArgsortInto,
      [](const auto&... all) { return reference::Sorted(all...)[1]; }, x, dim,
      descending);
}

Call SortValuesOf(const Array& x, int64_t dim, bool descending) {
  return Along<1>(
      "sort_values", SortValues, SortValuesInto,
      [](const auto&... all) { return reference::Sorted(all...)[0]; }, x, dim,
      descending);
}

Call TopkOf(const Array& x, int64_t k, int64_t dim, bool largest) {
  Call call = Along<2>(
      "topk", Topk, TopkInto,
      [=](const View& in, auto...) {
        return reference::Sorted(in, dim, largest, k);
      },
      x, k, dim, largest);
  call.arguments = absl::StrCat(k, " along ", dim);
  return call;
}

}  // namespace gemops::test
