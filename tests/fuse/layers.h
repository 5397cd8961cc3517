// Parts of a decoder's layer: steps before, skinny products, and steps after.

#ifndef GEMOPS_TESTS_FUSE_LAYERS_H_
#define GEMOPS_TESTS_FUSE_LAYERS_H_

#include <string>
#include <vector>

#include "gemops/fuse/fused.h"
#include "tests/fuse/random_graph.h"

namespace gemops::test {

struct Layer {
  using Expr = fuse::Expr;
  using Exprs = absl::Span<const Expr>;

  enum Before { kNothing, kRms, kLayerNorm, kResidualAndRms };
  enum After { kThreeResults, kResidual, kGate, kSwappedHalves };
  enum Weights { kRows, kColumns, kInt8, kFloat8, kInt4, kInt4WideScales };

  // The positions of the inputs. There is a weight for each product.
  enum Input { kX, kGain, kAddend, kBias, kScales, kFirstWeight };

  int product_count() const {
    return after == kThreeResults ? 3 : (after == kGate ? 2 : 1);
  }

  std::vector<Array> Inputs() const {
    Generator random(1);
    const auto noise = [&](DType own, const Layout& layout, double step) {
      const Array array(own, layout);
      array.Fill([&](int64_t) { return step * random.Between(-127, 127); });
      return array;
    };
    std::vector<Array> all = {
        noise(dtype, Arrange({rows, inputs}), 0x1p-5),
        noise(dtype, Arrange({inputs}), 0x1p-6),
        noise(dtype, Arrange({rows, outputs}), 0x1p-4),
        noise(dtype, Arrange({outputs}), 0x1p-6),
        noise(weights == kInt4WideScales ? kFloat32 : dtype,
              Arrange({outputs, inputs / 32}), 0.0001)};
    for (int i = 0; i < product_count(); ++i) {
      const Layout layout =
          Arrange({outputs, weights >= kInt4 ? inputs / 2 : inputs},
                  weights == kColumns ? kTransposed : kRowMajor);
      if (weights == kFloat8) {  // No code is that of NaN.
        const Array codes(DType::kUInt8, layout);
        codes.Fill([&](int64_t) { return random.Between(0, 127) * 2; });
        all.push_back(codes.Alias(kFloat8E4M3FN, layout));
      } else {
        all.push_back(weights >= kInt8 ? noise(DType::kInt8, layout, 1)
                                       : noise(dtype, layout, 0x1p-11));
      }
    }
    return all;
  }

  // The products' input comes first, and then what else the steps give.
  std::vector<Expr> StepsBefore(Exprs in) const {
    if (before == kNothing) return {in[kX]};
    if (before == kRms) return {RmsNorm(in[kX], in[kGain], 1e-5)};
    if (before == kLayerNorm) {
      return {LayerNorm(in[kX], in[kGain], in[kGain], 1e-5)};
    }
    const Expr sum = in[kX] + in[kGain];
    return {RmsNorm(sum, in[kGain], 1e-5), sum};
  }

  Expr Product(Exprs in, const Expr& x, int i) const {
    const Expr& weight = in[kFirstWeight + i];
    const Expr bias = i == 0 ? in[kBias] : Expr();
    if (weights < kInt8) return fuse::Apply("linear", {x, weight, bias});
    return fuse::Apply("quantized_linear",
                       {x, weight, in[kScales], bias, Expr(),
                        weights >= kInt4 ? Expr("low_first") : Expr()});
  }

  std::vector<Expr> StepsAfter(Exprs in, Exprs products) const {
    if (after == kThreeResults) return {products.begin(), products.end()};
    if (after == kResidual) return {in[kAddend] + products[0]};
    if (after == kGate) return {Silu(products[0]) * products[1]};
    const Expr halves = Chunk(products[0], 2, -1);
    return {halves[1] * halves[0] + 1};
  }

  // What the steps after give, and then the rest of what those before give.
  Expr Whole(Exprs in) const {
    const std::vector<Expr> first = StepsBefore(in);
    std::vector<Expr> products;
    products.reserve(product_count());
    for (int i = 0; i < product_count(); ++i) {
      products.push_back(Product(in, first[0], i));
    }
    std::vector<Expr> results = StepsAfter(in, products);
    results.insert(results.end(), first.begin() + 1, first.end());
    return fuse::Apply("list", results);
  }

  DType dtype;
  int64_t rows;
  int64_t inputs;
  int64_t outputs;
  Before before;
  Weights weights;
  After after;
  // How many launches a GPU needs, once it has compiled its kernels.
  int launches;
};

// clang-format off
inline constexpr Layer kLayers[] = {
    {kBFloat16, 1, 2048, 200, Layer::kRms, Layer::kRows, Layer::kThreeResults, 1},
    {kBFloat16, 1, 576, 4500, Layer::kRms, Layer::kRows, Layer::kGate, 1},
    {kBFloat16, 3, 2048, 40, Layer::kResidualAndRms, Layer::kRows, Layer::kGate, 1},
    {kBFloat16, 2, 3584, 50, Layer::kRms, Layer::kRows, Layer::kResidual, 1},
    {kBFloat16, 16, 2048, 72, Layer::kRms, Layer::kRows, Layer::kGate, 2},
    {kBFloat16, 1, 8192, 33, Layer::kRms, Layer::kRows, Layer::kResidual, 2},
    {kFloat16, 7, 96, 104, Layer::kLayerNorm, Layer::kColumns, Layer::kResidual, 1},
    {kFloat16, 2, 160, 64, Layer::kNothing, Layer::kRows, Layer::kSwappedHalves, 2},
    {kFloat32, 2, 768, 100, Layer::kLayerNorm, Layer::kColumns, Layer::kGate, 1},
    {kFloat32, 11, 1056, 23, Layer::kNothing, Layer::kRows, Layer::kResidual, 1},
    {kFloat32, 1, 64, 20, Layer::kRms, Layer::kInt8, Layer::kResidual, 3},
    {kBFloat16, 1, 4096, 48, Layer::kRms, Layer::kInt4, Layer::kGate, 1},
    {kFloat16, 9, 416, 19, Layer::kNothing, Layer::kInt4WideScales, Layer::kResidual, 1},
    {kBFloat16, 4, 1056, 40, Layer::kRms, Layer::kInt8, Layer::kThreeResults, 1},
    {kFloat16, 1, 512, 40, Layer::kRms, Layer::kFloat8, Layer::kGate, 1},
};
// clang-format on

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_LAYERS_H_
