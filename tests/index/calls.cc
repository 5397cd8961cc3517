#include "tests/index/calls.h"

#include <tuple>
#include <vector>

#include "gemops/index/counts.h"
#include "gemops/index/gather.h"
#include "gemops/index/mask.h"
#include "gemops/index/scatter.h"
#include "gemops/index/search.h"
#include "tests/reference/lookup.h"
#include "tests/reference/selection.h"

namespace gemops::test {
namespace {

using reference::Picked;
using reference::Picks;
using reference::Written;

std::vector<Array> Joined(std::vector<Array> first,
                          const std::vector<Array>& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

// The arguments of an op whose inputs stand around a dim.
template <class... Rest>
auto Around(int64_t dim, Rest... rest) {
  return [=](Views in) { return std::tuple(in[0], dim, in[1], rest...); };
}

template <class... Rest>
auto WithSource(int64_t dim, Rest... rest) {
  return
      [=](Views in) { return std::tuple(in[0], dim, in[1], in[2], rest...); };
}

std::vector<Array> WithAny(std::vector<Array> first,
                           const std::optional<Array>& last) {
  if (last) first.push_back(*last);
  return first;
}

std::optional<View> IfGiven(Views in, size_t i) {
  return i < in.size() ? std::optional(in[i]) : std::nullopt;
}

}  // namespace

Call EmbeddingOf(const Array& weight, const Array& indices) {
  return CallOfForms(
      "embedding", {weight, indices}, Embedding, EmbeddingInto,
      [](Views in) { return std::tuple(in[0], in[1]); },
      [](const View& table, const View& index) {
        return Picked(table, Picks::Rows(table.sizes(), index));
      });
}

Call IndexSelectOf(const Array& x, int64_t dim, const Array& index) {
  return CallOfForms(
      "index_select", {x, index}, IndexSelect, IndexSelectInto, Around(dim),
      [](const View& table, int64_t along, const View& keys) {
        return Picked(table, Picks::Slices(table.sizes(), along, keys));
      });
}

Call GatherOf(const Array& x, int64_t dim, const Array& index) {
  return CallOfForms("gather", {x, index}, Gather, GatherInto, Around(dim),
                     [](const View& table, int64_t along, const View& keys) {
                       return Picked(table, Picks::Elements(along, keys));
                     });
}

Call IndexOf(const Array& x, const std::vector<Array>& indices,
             const Dims& dims) {
  return CallOfForms(
      "index", Joined({x}, indices), Index, IndexInto,
      [=](Views in) { return std::tuple(in[0], in.subspan(1), dims); },
      [](const View& table, Views keys, DimSpan along) {
        return Picked(table, Picks::ByMany(table.sizes(), keys, along));
      });
}

Call ScatterReduceOf(const Array& x, int64_t dim, const Array& index,
                     const Array& source, Combine combine, bool include_self,
                     Ordering ordering) {
  Call call = CallOfForms("scatter_reduce", {x, index, source}, ScatterReduce,
                          ScatterReduceInto,
                          WithSource(dim, combine, include_self, ordering),
                          [=](const View& table, int64_t, const View& keys,
                              const View& from, auto...) {
                            return Written(table, Picks::Elements(dim, keys),
                                           from, combine, include_self);
                          });
  call.arguments = absl::StrCat("dim ", dim, ", combine ", combine, ", self ",
                                include_self, ", ordering ", ordering);
  return call;
}

Call ScatterOf(const Array& x, int64_t dim, const Array& index, Number value) {
  return CallOfForms("scatter", {x, index}, Scatter, ScatterInto,
                     Around(dim, AsScalar(value), Ordering::kArithmetic),
                     [=](const View& table, int64_t, const View& keys,
                         const Scalar& from, Ordering) {
                       return Written(table, Picks::Elements(dim, keys), from,
                                      Combine::kReplace);
                     });
}

Call ScatterAddOf(const Array& x, int64_t dim, const Array& index,
                  const Array& source, Ordering ordering) {
  return CallOfForms("scatter_add", {x, index, source}, ScatterAdd,
                     ScatterAddInto, WithSource(dim, ordering),
                     [=](const View& table, int64_t, const View& keys,
                         const View& from, Ordering) {
                       return Written(table, Picks::Elements(dim, keys), from,
                                      Combine::kSum);
                     });
}

Call IndexAddOf(const Array& x, int64_t dim, const Array& index,
                const Array& source, Number alpha, Ordering ordering) {
  return CallOfForms("index_add", {x, index, source}, IndexAdd, IndexAddInto,
                     WithSource(dim, AsScalar(alpha), ordering),
                     [=](const View& table, int64_t, const View& keys,
                         const View& from, auto...) {
                       return Written(
                           table, Picks::Slices(table.sizes(), dim, keys), from,
                           Combine::kSum, /*includes_self=*/true, alpha);
                     });
}

Call IndexCopyOf(const Array& x, int64_t dim, const Array& index,
                 const Array& source, Ordering ordering) {
  return CallOfForms("index_copy", {x, index, source}, IndexCopy, IndexCopyInto,
                     WithSource(dim, ordering),
                     [=](const View& table, int64_t, const View& keys,
                         const View& from, Ordering) {
                       return Written(table,
                                      Picks::Slices(table.sizes(), dim, keys),
                                      from, Combine::kReplace);
                     });
}

Call IndexFillOf(const Array& x, int64_t dim, const Array& index,
                 Number value) {
  return CallOfForms(
      "index_fill", {x, index}, IndexFill, IndexFillInto,
      Around(dim, AsScalar(value)),
      [=](const View& table, int64_t, const View& keys, const Scalar& from) {
        return Written(table,
                       Picks::Slices(table.sizes(), dim, keys, /*wraps=*/true),
                       from, Combine::kReplace);
      });
}

Call IndexPutOf(const Array& x, const std::vector<Array>& indices,
                const Dims& dims, const Array& source, bool accumulate,
                Ordering ordering) {
  return CallOfForms(
      "index_put", Joined({x, source}, indices), IndexPut, IndexPutInto,
      [=](Views in) {
        return std::tuple(in[0], in.subspan(2), dims, in[1], accumulate,
                          ordering);
      },
      [=](const View& table, Views keys, DimSpan along, const View& from,
          auto...) {
        return Written(table, Picks::ByMany(table.sizes(), keys, along), from,
                       accumulate ? Combine::kSum : Combine::kReplace);
      });
}

Call EmbeddingBackwardOf(const Array& grad, const Array& indices, int64_t rows,
                         std::optional<int64_t> padding, bool averages) {
  return CallOfForms(
      "embedding_backward", {grad, indices}, EmbeddingBackward,
      EmbeddingBackwardInto,
      [=](Views in) {
        return std::tuple(in[0], in[1], rows, padding, averages);
      },
      reference::EmbeddingBackward);
}

Call NonzeroOf(const Array& x) {
  return CallOfForms(
      "nonzero", {x}, Nonzero, NonzeroInto,
      [](Views in) { return std::tuple(in[0]); }, reference::Nonzero);
}

Call MaskedSelectOf(const Array& x, const Array& mask) {
  return CallOfForms(
      "masked_select", {x, mask}, MaskedSelect, MaskedSelectInto,
      [](Views in) { return std::tuple(in[0], in[1]); },
      reference::MaskedSelect);
}

Call MaskedScatterOf(const Array& x, const Array& mask, const Array& source) {
  return CallOfForms(
      "masked_scatter", {x, mask, source}, MaskedScatter, MaskedScatterInto,
      [](Views in) { return std::tuple(in[0], in[1], in[2]); },
      reference::MaskedScatter);
}

Call RepeatInterleaveOf(const Array& repeats, std::optional<int64_t> size) {
  return CallOfForms(
      "repeat_interleave", {repeats}, RepeatInterleave, RepeatInterleaveInto,
      [=](Views in) { return std::tuple(in[0], size); },
      [](const View& x, auto) { return reference::RepeatInterleave(x); });
}

Call BincountOf(const Array& x, const std::optional<Array>& weights,
                int64_t minlength, Ordering ordering) {
  return CallOfForms(
      "bincount", WithAny({x}, weights), Bincount, BincountInto,
      [=](Views in) {
        return std::tuple(in[0], IfGiven(in, 1), minlength, ordering);
      },
      [=](const View& keys, const std::optional<View>& terms, auto...) {
        return reference::Bincount(keys, terms, minlength);
      });
}

Call SearchsortedOf(const Array& rows, const Array& values, bool right,
                    DType result, const std::optional<Array>& sorter) {
  return CallOfForms(
      "searchsorted", WithAny({rows, values}, sorter), Searchsorted,
      SearchsortedInto,
      [=](Views in) {
        return std::tuple(
            in[0], in[1],
            SearchOptions{right, result == kInt32, IfGiven(in, 2)});
      },
      [=](const View& table, const View& sought, const auto&) {
        return reference::Searchsorted(table, sought, right, result);
      });
}

Call IsinOf(const Array& elements, const Array& tests, bool invert) {
  return CallOfForms(
      "isin", {elements, tests}, Isin, IsinInto,
      [=](Views in) { return std::tuple(in[0], in[1], invert); },
      reference::Isin);
}

Call EmbeddingBagOf(const Array& weight, const Array& indices,
                    const Array& offsets, BagMode mode,
                    const std::optional<Array>& factors, int64_t padding) {
  constexpr Combine kOfMode[] = {Combine::kSum, Combine::kMean, Combine::kMax};
  const Combine combine = kOfMode[static_cast<int>(mode)];
  Call call = CallOfForms(
      "_embedding_bag_forward_only",
      WithAny({weight, indices, offsets}, factors), EmbeddingBag,
      EmbeddingBagInto,
      [=](Views in) {
        return std::tuple(in[0],
                          Bags{in[1], in[2], mode, IfGiven(in, 3), padding});
      },
      [=](const View& table, const Bags& bags) {
        return reference::EmbeddingBag(table, bags.indices, bags.offsets,
                                       combine, bags.per_sample_weights,
                                       padding);
      });
  call.arguments = absl::StrCat("mode ", mode, ", padding ", padding);
  return call;
}

Array Positions(Generator& random, const Layout& layout, int64_t size,
                DType dtype, int64_t least) {
  const Array positions(dtype, layout);
  positions.Fill([&](int64_t) { return random.Between(least, size - 1); });
  return positions;
}

}  // namespace gemops::test
