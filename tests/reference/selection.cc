#include "tests/reference/selection.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/reference/indexing.h"
#include "tests/reference/source.h"

namespace gemops::reference {
namespace {

using Real = long double;

// The row-major positions at which `mask`, broadcast to `sizes`, is not zero.
std::vector<int64_t> Selected(const Source& mask, DimSpan sizes) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < CountOf(sizes); ++i) {
    if (!mask.at(IndexAt(i, sizes)).is_zero()) positions.push_back(i);
  }
  return positions;
}

int64_t IntAt(const View& vector, int64_t i) {
  return At(vector, {i}).as<int64_t>();
}

Real As(DType dtype, Number x) { return Convert(x, dtype).as<Real>(); }

}  // namespace

Expected Nonzero(const View& input) {
  const auto found = Selected(Source(input), input.sizes());
  return {DType::kInt64, {std::ssize(found), input.rank()}, [=](DimSpan i) {
            return Element{IndexAt(found[i[0]], input.sizes())[i[1]]};
          }};
}

Expected MaskedSelect(const View& input, const View& mask) {
  const Dims sizes = Broadcast(input.sizes(), mask.sizes());
  const auto found = Selected(Source(mask), sizes);
  return {input.dtype(), {std::ssize(found)}, [=](DimSpan i) {
            return Element{Source(input).at(IndexAt(found[i[0]], sizes))};
          }};
}

Expected MaskedScatter(const View& input, const View& mask,
                       const View& source) {
  const Dims sizes = Broadcast(input.sizes(), mask.sizes());
  const auto found = Selected(Source(mask), sizes);
  return {input.dtype(), sizes, [=](DimSpan index) {
            if (Source(mask).at(index).is_zero()) {
              return Element{Source(input).at(index)};
            }
            int64_t position = 0;
            for (size_t d = 0; d < sizes.size(); ++d) {
              position = position * sizes[d] + index[d];
            }
            const int64_t before =
                std::ranges::lower_bound(found, position) - found.begin();
            return Element{At(source, IndexAt(before, source.sizes()))};
          }};
}

Expected RepeatInterleave(const View& repeats) {
  std::vector<int64_t> all;
  for (int64_t i = 0; i < repeats.numel(); ++i) {
    all.insert(all.end(), IntAt(repeats, i), i);
  }
  return {repeats.dtype(), {std::ssize(all)}, [=](DimSpan i) {
            return Element{all[i[0]]};
          }};
}

Expected Bincount(const View& input, const std::optional<View>& weights,
                  int64_t minlength) {
  std::vector<Estimate> bins(minlength);
  for (int64_t i = 0; i < input.numel(); ++i) {
    bins.resize(std::max(std::ssize(bins), IntAt(input, i) + 1));
    bins[IntAt(input, i)] += {weights ? At(*weights, {i}).as<Real>() : 1};
  }
  DType dtype = weights ? DType::kFloat64 : DType::kInt64;
  if (weights && weights->dtype() == DType::kFloat32) dtype = DType::kFloat32;
  return {dtype, {std::ssize(bins)}, [=](DimSpan i) {
            return weights ? bins[i[0]].As(dtype)
                           : Element{static_cast<int64_t>(bins[i[0]].value)};
          }};
}

Expected Searchsorted(const View& rows, const Operand& values, bool right,
                      DType result) {
  const Source sought(values);
  const DType dtype = PromoteOperands(Source(rows), sought);
  return {result, Broadcast(sought.sizes(), {}), [=](DimSpan index) {
            const Real x = As(dtype, sought.at(index));
            Dims at =
                rows.rank() == 1 ? Dims{0} : Dims(index.begin(), index.end());
            int64_t before = 0;
            for (at.back() = 0; at.back() < rows.sizes().back(); ++at.back()) {
              const Real y = As(dtype, At(rows, at));
              before += std::isnan(x) || y < x || (right && y == x);
            }
            return Element{before};
          }};
}

Expected Isin(const Operand& elements, const Operand& tests, bool invert) {
  const Source a(elements);
  const Source b(tests);
  const DType dtype = PromoteOperands(a, b);
  std::vector<Real> all(CountOf(b.sizes()));
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    all[i] = As(dtype, b.at(IndexAt(i, b.sizes())));
  }
  return {DType::kBool, Broadcast(a.sizes(), {}), [=](DimSpan index) {
            return Element{(std::ranges::count(all, As(dtype, a.at(index))) >
                            0) != invert};
          }};
}

Expected EmbeddingBag(const View& weight, const View& indices,
                      const View& offsets, Combine combine,
                      const std::optional<View>& factors, int64_t padding) {
  const int64_t bags = offsets.numel();
  return {
      weight.dtype(), {bags, weight.sizes()[1]}, [=](DimSpan index) {
        const int64_t end = index[0] + 1 < bags ? IntAt(offsets, index[0] + 1)
                                                : indices.numel();
        Estimate sum;
        double greatest = 0;
        int64_t count = 0;
        for (int64_t i = IntAt(offsets, index[0]); i < end; ++i) {
          if (IntAt(indices, i) == padding) continue;
          const auto x = At(weight, {IntAt(indices, i), index[1]}).as<double>();
          sum += Estimate{x} * (factors ? At(*factors, {i}).as<Real>() : 1);
          if (count++ == 0 || x > greatest) greatest = x;
        }
        // The terms may be added one by one, with a rounding for each.
        sum.scale *= 1 + static_cast<Real>(count) / 32;
        if (combine == Combine::kMax || count == 0) return Element{greatest};
        return (sum * (combine == Combine::kMean ? Real{1} / count : 1))
            .As(weight.dtype());
      }};
}

}  // namespace gemops::reference
