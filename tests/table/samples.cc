#include "tests/table/samples.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "tests/index/calls.h"
#include "tests/normalize/calls.h"
#include "tests/scan/calls.h"
#include "tests/window/calls.h"

namespace gemops::test {
namespace {

Sample OnLines(std::string_view name, decltype(Sample::call) call) {
  return {std::string(name), std::move(call), /*copies_gaps_away=*/true};
}

// Indices of `sizes` for one of the dims of `x`.
Array IndicesInto(const Array& x, int dim, DimSpan sizes) {
  Generator random(1);
  return Positions(random, Arrange(sizes),
                   std::max<int64_t>(x.sizes()[dim], 1));
}

Array RowsOf(const Array& x) { return IndicesInto(x, 0, {x.sizes()[0]}); }

std::vector<Sample> WrittenOut() {
  return {
      {"CountNonzero", [](const Array& x) { return CountNonzeroOf(x); }},
      {"CountNonzeroColumns",
       [](const Array& x) { return CountNonzeroOf(x, {0}); }},
      {"Max", [](const Array& x) { return MaxOf(x); }},
      {"MaxRows", [](const Array& x) { return MaxAlong(x, 1); }},
      {"MaxColumns", [](const Array& x) { return MaxAlong(x, 0); }},
      {"Mean", [](const Array& x) { return MeanOf(x); }},
      {"MeanRows", [](const Array& x) { return MeanOf(x, {1}); }},
      {"MeanColumns", [](const Array& x) { return MeanOf(x, {0}); }},
      {"Sum", [](const Array& x) { return SumOf(x, {1}); }},
      {"Min", [](const Array& x) { return MinAlong(x, 0); }},
      {"Amax", [](const Array& x) { return AmaxOf(x, {0}); }},
      {"Amin", [](const Array& x) { return AminOf(x); }},
      {"Argmax", [](const Array& x) { return ArgmaxOf(x); }},
      {"Argmin", [](const Array& x) { return ArgminOf(x, {1}); }},
      {"Any", [](const Array& x) { return AnyOf(x, {1}); }},
      {"All", [](const Array& x) { return AllOf(x, {0}); }},
      {"TrueDiv", [](const Array& x) { return kTrueDiv(x, 3); }},
      {"TrueDivTensors", [](const Array& x) { return kTrueDiv(x, x.Clone()); }},
      {"TruncDiv", [](const Array& x) { return kTruncDiv(100, x); }},
      {"FloorDiv",
       [](const Array& x) {
         return kFloorDiv(x, Iota(kInt32, Arrange({x.sizes()[1]})));
       }},
      {"Remainder",
       [](const Array& x) {
         return kRemainder(x, OnHost(ZeroDim(kFloat64, 0.7)));
       }},
      {"Add", [](const Array& x) { return kAdd(x, x.Clone()); }},
      {"Sub", [](const Array& x) { return kSubThrice(x, 3); }},
      {"Mul", [](const Array& x) { return kMul(x, 0.5); }},
      {"Fmod", [](const Array& x) { return kFmod(x, 3); }},
      {"Maximum", [](const Array& x) { return kMaximum(x, 0); }},
      {"Minimum", [](const Array& x) { return kMinimum(3, x); }},
      {"Copy", [](const Array& x) { return CopyOf(x); }},
      {"Stack", [](const Array& x) { return StackOf({x, x.Clone()}, 1); }},
      {"CatRows", [](const Array& x) { return CatOf({x, x.Clone()}); }},
      {"Cat",
       [](const Array& x) { return CatOf({x, Ones({x.sizes()[0], 1})}, 1); }},
      {"Embedding", [](const Array& x) { return EmbeddingOf(x, RowsOf(x)); }},
      {"Gather",
       [](const Array& x) {
         return GatherOf(x, 1, IndicesInto(x, 1, x.sizes()));
       }},
      {"IndexAdd",
       [](const Array& x) { return IndexAddOf(x, 0, RowsOf(x), x.Clone()); }},
      {"Scatter",
       [](const Array& x) {
         return ScatterOf(x, 1, IndicesInto(x, 1, x.sizes()), 1);
       }},
      {"Cumsum", [](const Array& x) { return CumsumOf(x, 1); }},
      {"CummaxColumns", [](const Array& x) { return CummaxOf(x, 0); }},
      OnLines("MaxPool",
              [](const Array& x) { return MaxPoolOf(x, {{3}, {2}, {1}}); }),
      OnLines("AvgPool",
              [](const Array& x) { return AvgPoolOf(x, {{3}, {2}, {1}}); }),
      OnLines("ReplicationPad",
              [](const Array& x) {
                return EdgePadOf(x, {1, 2}, PadMode::kReplicate);
              }),
      OnLines("MaskedScatter",
              [](const Array& x) {
                return MaskedScatterOf(
                    x, Tiled(kBool, x.sizes(), {true, false, false}),
                    Full(x.dtype(), x.sizes(), 9));
              }),
      OnLines("EmbeddingBag",
              [](const Array& x) {
                return EmbeddingBagOf(x, RowsOf(x),
                                      Iota(kInt64, Arrange({x.sizes()[0]})),
                                      BagMode::kSum);
              }),
      OnLines("Sort", [](const Array& x) { return SortOf(x); }),
      OnLines("Topk",
              [](const Array& x) {
                return TopkOf(x, std::min<int64_t>(x.sizes()[1], 2));
              }),
      OnLines("Softmax", [](const Array& x) { return SoftmaxOf(x); }),
      OnLines("SoftmaxColumns",
              [](const Array& x) { return SoftmaxOf(x, 0, true); }),
      OnLines("SoftmaxBackward",
              [](const Array& x) { return SoftmaxBackwardOf(x); }),
      OnLines("CrossEntropy",
              [](const Array& x) { return ClassLossOf(x, true); }),
      OnLines("LayerNorm",
              [](const Array& x) { return NormOf({NormKind::kLayer}, x); }),
      OnLines(
          "LayerNormBackward",
          [](const Array& x) { return NormBackwardOf({NormKind::kLayer}, x); }),
      OnLines("GroupNorm",
              [](const Array& x) { return NormOf({NormKind::kGroup}, x); }),
      OnLines("BatchNorm",
              [](const Array& x) { return NormOf({NormKind::kBatch}, x); }),
      OnLines(
          "BatchNormBackward",
          [](const Array& x) { return NormBackwardOf({NormKind::kBatch}, x); }),
  };
}

// These are called through the table. The pointwise ones stand for all that
// take such arguments.
constexpr std::string_view kPlain[] = {"abs",  "addcmul", "constant_pad_nd",
                                       "exp",  "flip",    "frexp",
                                       "lerp", "lt",      "nansum",
                                       "neg",  "prod",    "reciprocal",
                                       "roll", "rsqrt",   "sin",
                                       "sqrt", "tanh",    "tril",
                                       "triu", "where"};

constexpr std::string_view kOnLines[] = {
    "aminmax", "linalg_vector_norm", "logsumexp", "std", "std_mean", "var",
    "var_mean"};

Call PlainCall(const Op& op, const Array& x) {
  return PlainCallOf(op, {x}, Tiled(kBool, x.sizes(), {true, false, false}));
}

}  // namespace

const std::vector<Sample>& Samples() {
  static const absl::NoDestructor kSamples([] {
    std::vector<Sample> samples = WrittenOut();
    for (const Op* op : AllOps()) {
      if (std::ranges::count(kPlain, op->name) == 0) continue;
      samples.push_back({std::string(op->name),
                         [op](const Array& x) { return PlainCall(*op, x); }});
    }
    for (const std::string_view name : kOnLines) {
      const int64_t dim = name.ends_with("mean") ? 0 : 1;
      const bool is_variance =
          name.starts_with("var") || name.starts_with("std");
      const bool is_pair = name == "aminmax" || name.ends_with("mean");
      samples.push_back(OnLines(name, [=](const Array& x) {
        return CallOver(
            *FindOp(name, is_pair ? 2 : 1), x, {dim},
            // With a correction of 0, one element has a variance too.
            is_variance ? std::optional(0.0) : std::nullopt);
      }));
    }
    return samples;
  }());
  return *kSamples;
}

}  // namespace gemops::test
