#include "tests/reference/lookup.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <numeric>
#include <vector>

#include "tests/reference/indexing.h"
#include "tests/reference/source.h"

namespace gemops::reference {
namespace {

int64_t Wrapped(int64_t position, int64_t size) {
  return position < 0 ? position + size : position;
}

// The row-major position of a place, or -1 if it is outside.
int64_t PositionOf(DimSpan place, DimSpan sizes) {
  int64_t position = 0;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (place[d] < 0 || place[d] >= sizes[d]) return -1;
    position = position * sizes[d] + place[d];
  }
  return position;
}

// What has met in one element.
struct Meeting {
  void Take(Combine combine, Number next, Number scale) {
    const bool is_first = count++ == 0;
    const bool is_float = next.is_float();
    const auto bits = [](Number number) { return number.as<uint64_t>(); };
    if (combine == Combine::kSum || combine == Combine::kMean) {
      real += Estimate{next.as<long double>()} * scale.as<long double>();
      if (!is_float) kept = bits(kept) + bits(next) * bits(scale);
    } else if (combine == Combine::kProduct) {
      const Estimate own = {next.as<long double>()};
      real = is_first ? own : real * own.value;
      if (!is_float) kept = (is_first ? 1 : bits(kept)) * bits(next);
    } else {
      const long double gain = next.as<long double>() - kept.as<long double>();
      const bool wins = combine == Combine::kMax ? gain > 0 : gain < 0;
      if (is_first || wins || next.is_nan() || combine == Combine::kReplace) {
        kept = next;
      }
    }
  }

  Element As(Combine combine, DType dtype) const {
    if (combine == Combine::kReplace) return {kept};
    if (combine == Combine::kMax || combine == Combine::kMin) {
      return {kept, kept.is_zero() ? std::optional(0.0) : std::nullopt};
    }
    const int64_t parts = combine == Combine::kMean ? count : 1;
    if (IsFloating(dtype)) return (real * (1.0L / parts)).As(dtype);
    const auto total = Convert(kept, dtype).as<long double>();
    return {Convert(static_cast<int64_t>(std::floor(total / parts)), dtype)};
  }

  int64_t count = 0;
  Number kept = 0;
  Estimate real;
};

Expected WriteOver(const Expected& before, const Picks& picks,
                   const Source& source, Combine combine, bool includes_self,
                   Number scale) {
  const auto meetings = std::make_shared<std::vector<Meeting>>();
  const auto meet = [=] {
    meetings->resize(CountOf(before.sizes));
    Dims index(picks.sizes.size(), 0);
    for (int64_t left = CountOf(picks.sizes); left > 0; --left) {
      const Dims place = picks.place(index);
      if (const int64_t at = PositionOf(place, before.sizes); at >= 0) {
        Meeting& meeting = (*meetings)[at];
        if (meeting.count == 0 && includes_self) {
          meeting.Take(combine, before.at(place).value, 1);
        }
        meeting.Take(combine, Convert(source.at(index), before.dtype), scale);
      }
      Advance(index, picks.sizes);
    }
  };
  return {before.dtype, before.sizes, [=](DimSpan index) {
            if (meetings->empty()) meet();
            const Meeting& own = (*meetings)[PositionOf(index, before.sizes)];
            return own.count == 0 ? before.at(index)
                                  : own.As(combine, before.dtype);
          }};
}

}  // namespace

Picks Picks::Rows(DimSpan table, const View& indices) {
  Dims sizes(indices.sizes().begin(), indices.sizes().end());
  sizes.push_back(table[1]);
  return {sizes, [=](DimSpan index) {
            return Dims{At(indices, index.first(indices.rank())).as<int64_t>(),
                        index.back()};
          }};
}

Picks Picks::Slices(DimSpan table, int64_t dim, const View& index, bool wraps) {
  dim = Wrapped(dim, std::ssize(table));
  Dims sizes(table.begin(), table.end());
  sizes[dim] = index.numel();
  return {sizes, [=, size = wraps ? table[dim] : 0](DimSpan at) {
            Dims place(at.begin(), at.end());
            place[dim] = Wrapped(
                At(index, at.subspan(dim, index.rank())).as<int64_t>(), size);
            return place;
          }};
}

Picks Picks::Elements(int64_t dim, const View& index) {
  return {Dims(index.sizes().begin(), index.sizes().end()), [=](DimSpan at) {
            Dims place(at.begin(), at.end());
            place[Wrapped(dim, index.rank())] = At(index, at).as<int64_t>();
            return place;
          }};
}

Picks Picks::ByMany(DimSpan table, absl::Span<const View> indices,
                    DimSpan dims) {
  Dims picked(dims.begin(), dims.end());
  if (dims.empty()) {
    picked.resize(indices.size());
    std::iota(picked.begin(), picked.end(), 0);
  }
  std::vector<Source> keys;
  Dims shared;
  for (const View& index : indices) {
    shared = Broadcast(shared, keys.emplace_back(index).sizes());
  }
  const int64_t first =
      picked.back() - picked.front() < std::ssize(picked) ? picked.front() : 0;
  Dims sizes;
  for (int64_t d = 0; d < std::ssize(table); ++d) {
    if (std::ranges::count(picked, d) == 0) sizes.push_back(table[d]);
  }
  sizes.insert(sizes.begin() + first, shared.begin(), shared.end());
  return {sizes, [=, table = Dims(table.begin(), table.end())](DimSpan at) {
            Dims place(at.begin(), at.end());
            place.erase(place.begin() + first,
                        place.begin() + first + shared.size());
            for (size_t i = 0; i < keys.size(); ++i) {
              const Number key = keys[i].at(at.subspan(first, shared.size()));
              place.insert(place.begin() + picked[i],
                           Wrapped(key.as<int64_t>(), table[picked[i]]));
            }
            return place;
          }};
}

Expected Picked(const View& table, const Picks& picks) {
  return {table.dtype(), picks.sizes, [=](DimSpan index) -> Element {
            const Dims place = picks.place(index);
            return {PositionOf(place, table.sizes()) < 0
                        ? Convert(0, table.dtype())
                        : At(table, place)};
          }};
}

Expected Written(const View& table, const Picks& picks, const Operand& source,
                 Combine combine, bool includes_self, Number scale) {
  return WriteOver(Same(table), picks, Source(source), combine, includes_self,
                   scale);
}

Expected EmbeddingBackward(const View& grad, const View& indices, int64_t rows,
                           std::optional<int64_t> padding, bool averages) {
  const Dims sizes = {rows, grad.sizes().back()};
  const Expected zeros = Fill(0, grad.dtype(), sizes);
  const Expected sums =
      WriteOver(zeros, Picks::Rows(sizes, indices), Source(grad),
                averages ? Combine::kMean : Combine::kSum, false, 1);
  return {grad.dtype(), sizes, [=](DimSpan index) {
            return (index[0] == padding ? zeros : sums).at(index);
          }};
}

}  // namespace gemops::reference
