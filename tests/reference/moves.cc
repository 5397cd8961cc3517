// The reference: ops that move one input's elements, or make their own.

#include <cmath>
#include <cstdint>

#include "tests/reference/indexing.h"
#include "tests/reference/reference.h"

namespace gemops::reference {
namespace {

// `find` turns a result's index into the input's, or returns false for `other`.
template <class Find>
Expected Gather(const View& input, DimSpan sizes, const Find& find,
                Number other = 0) {
  return {input.dtype(), Dims(sizes.begin(), sizes.end()),
          [=](DimSpan index) -> Element {
            Dims own(index.begin(), index.end());
            return {find(own) ? At(input, own) : Convert(other, input.dtype())};
          }};
}

int64_t Modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

Dims Kept(DimSpan dims) { return {dims.begin(), dims.end()}; }

}  // namespace

Expected Flip(const View& input, DimSpan dims) {
  return Gather(input, input.sizes(), [=, dims = Kept(dims)](Dims& index) {
    for (size_t i = 0; i < dims.size() && !index.empty(); ++i) {
      const int64_t dim = Modulo(dims[i], input.rank());
      index[dim] = input.sizes()[dim] - 1 - index[dim];
    }
    return true;
  });
}

Expected Roll(const View& input, DimSpan shifts, DimSpan dims) {
  return Gather(input, input.sizes(),
                [=, shifts = Kept(shifts), dims = Kept(dims)](Dims& index) {
                  if (dims.empty()) {
                    int64_t position = 0;
                    for (int d = 0; d < input.rank(); ++d) {
                      position = position * input.sizes()[d] + index[d];
                    }
                    index = IndexAt(Modulo(position - shifts[0], input.numel()),
                                    input.sizes());
                  }
                  for (size_t i = 0; i < dims.size(); ++i) {
                    const int64_t dim = Modulo(dims[i], input.rank());
                    index[dim] =
                        Modulo(index[dim] - shifts[i], input.sizes()[dim]);
                  }
                  return true;
                });
}

Expected Triangle(const View& input, bool upper, int64_t diagonal) {
  return Gather(input, input.sizes(), [=](Dims& index) {
    const int64_t right = index.back() - index[index.size() - 2];
    return upper ? right >= diagonal : right <= diagonal;
  });
}

Expected Pad(const View& input, DimSpan pad, Number value) {
  Dims sizes = Kept(input.sizes());
  for (size_t i = 0; i < pad.size(); ++i) {
    sizes[sizes.size() - 1 - i / 2] += pad[i];
  }
  return Gather(
      input, sizes,
      [=, pad = Kept(pad)](Dims& index) {
        bool inside = true;
        for (size_t i = 0, d = index.size() - 1; i < pad.size(); i += 2, --d) {
          index[d] -= pad[i];
          inside = inside && index[d] >= 0 && index[d] < input.sizes()[d];
        }
        return inside;
      },
      value);
}

Expected Arange(Number start, Number end, Number step,
                std::optional<DType> dtype) {
  const bool is_real = start.is_float() || end.is_float() || step.is_float();
  const DType result =
      dtype.value_or(is_real ? DType::kFloat32 : DType::kInt64);
  const double count =
      std::ceil((end.as<double>() - start.as<double>()) / step.as<double>());
  return {
      result, {static_cast<int64_t>(count)}, [=](DimSpan index) -> Element {
        return {Convert(
            is_real
                ? Number(start.as<double>() + index[0] * step.as<double>())
                : Number(start.as<int64_t>() + index[0] * step.as<int64_t>()),
            result)};
      }};
}

}  // namespace gemops::reference
