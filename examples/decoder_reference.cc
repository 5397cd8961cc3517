// The inputs of decoder_step.cc, and the answers that it checks itself against.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "examples/decoder.h"

namespace decoder {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

Doubles Linear(const Doubles& x, const Floats& matrix) {
  Doubles y;
  for (size_t at = 0; at < matrix.size(); at += x.size()) {
    y.push_back(std::inner_product(x.begin(), x.end(), &matrix[at], 0.0));
  }
  return y;
}

Doubles Norm(Doubles x, const Floats& weight) {
  const double squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  const double root = std::sqrt(squares / kHidden + kEpsilon);
  for (int64_t i = 0; i < kHidden; ++i) x[i] *= weight[i] / root;
  return x;
}

Doubles Softmax(Doubles x) {
  for (double& each : x) each = std::exp(each);
  const double total = std::accumulate(x.begin(), x.end(), 0.0);
  for (double& each : x) each /= total;
  return x;
}

void AddTo(Doubles& x, const Doubles& y) {
  for (int64_t i = 0; i < kHidden; ++i) x[i] += y[i];
}

void Turn(const HostInputs& in, int64_t position, double* head) {
  for (int64_t i = 0; i < kHalf; ++i) {
    const double cos = in.cos[position * kHeadSize + i];
    const double sin = in.sin[position * kHeadSize + i];
    const double a = head[i];
    const double b = head[i + kHalf];
    head[i] = a * cos - b * sin;
    head[i + kHalf] = b * cos + a * sin;
  }
}

Doubles Attention(const HostInputs& in, int64_t sequence, Doubles qkv,
                  Doubles& all_keys) {
  const int64_t position = in.positions[sequence];
  Doubles mixed(kHidden, 0);
  for (int64_t head = 0; head < kHeads; ++head) {
    double* query = &qkv[head * kHeadSize];
    double* key = query + kHidden;
    Turn(in, position, query);
    Turn(in, position, key);

    const int64_t start = (sequence * kHeads + head) * kContext * kHeadSize;
    double* keys = &all_keys[start];
    std::copy_n(key, kHeadSize, keys + position * kHeadSize);
    Doubles values(&in.values[start], &in.values[start + position * kHeadSize]);
    values.insert(values.end(), key + kHidden, key + kHidden + kHeadSize);

    Doubles scores;
    for (int64_t slot = 0; slot <= position; ++slot) {
      scores.push_back(std::inner_product(query, query + kHeadSize,
                                          keys + slot * kHeadSize, 0.0) /
                       std::sqrt(kHeadSize));
    }
    const Doubles shares = Softmax(scores);
    for (size_t i = 0; i < values.size(); ++i) {
      mixed[head * kHeadSize + i % kHeadSize] +=
          shares[i / kHeadSize] * values[i];
    }
  }
  return mixed;
}

Doubles Mlp(const HostInputs& in, const Doubles& x) {
  Doubles inner = Linear(x, in.gate);
  const Doubles up = Linear(x, in.up);
  for (int64_t i = 0; i < kInner; ++i) {
    inner[i] *= up[i] / (1 + std::exp(-inner[i]));
  }
  return Linear(inner, in.down);
}

int64_t Sample(const Doubles& logits, double random) {
  std::vector<int64_t> order(kVocabulary);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return -logits[i]; });
  Doubles best;
  for (const int64_t token : std::span(order).first(kTopK)) {
    best.push_back(logits[token] / kTemperature);
  }
  Doubles running = Softmax(best);
  std::partial_sum(running.begin(), running.end(), running.begin());
  const double kept = *std::ranges::lower_bound(running, kTopP);
  return order[std::ranges::lower_bound(running, random * kept) -
               running.begin()];
}

}  // namespace

HostInputs MakeInputs() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto draw = [&](int64_t count, double mean, double deviation) {
    std::normal_distribution<float> normal(mean, deviation);
    Floats values(count);
    for (float& value : values) value = normal(random);
    return values;
  };
  const auto matrix = [&](int64_t out, int64_t in) {
    return draw(out * in, 0, 1 / std::sqrt(in));
  };
  Floats cos;
  Floats sin;
  for (int64_t position = 0; position < kContext; ++position) {
    for (int64_t i = 0; i < kHeadSize; ++i) {
      const double angle = position * std::pow(1e4, -1.0 * (i % kHalf) / kHalf);
      cos.push_back(std::cos(angle));
      sin.push_back(std::sin(angle));
    }
  }
  return {.embedding = matrix(kVocabulary, kHidden),
          .attention_norm = draw(kHidden, 1, 0.1),
          .qkv = matrix(3 * kHidden, kHidden),
          .attention_out = matrix(kHidden, kHidden),
          .mlp_norm = draw(kHidden, 1, 0.1),
          .gate = matrix(kInner, kHidden),
          .up = matrix(kInner, kHidden),
          .down = matrix(kHidden, kInner),
          .final_norm = draw(kHidden, 1, 0.1),
          .cos = cos,
          .sin = sin,
          .keys = draw(kBatch * kContext * kHidden, 0, 1),
          .values = draw(kBatch * kContext * kHidden, 0, 1),
          .tokens = {7, 31999, 464, 0},
          .positions = {17, 0, 31, 5},
          .random = {0.42F, 0.01F, 0.99F, 0.73F}};
}

Expected StepInFloat64(const HostInputs& in) {
  Expected out = {Doubles(in.keys.begin(), in.keys.end()), {}, {}};
  for (int64_t sequence = 0; sequence < kBatch; ++sequence) {
    const float* row = &in.embedding[in.tokens[sequence] * kHidden];
    Doubles x(row, row + kHidden);
    const Doubles qkv = Linear(Norm(x, in.attention_norm), in.qkv);
    AddTo(x, Linear(Attention(in, sequence, qkv, out.keys), in.attention_out));
    AddTo(x, Mlp(in, Norm(x, in.mlp_norm)));
    const Doubles logits = Linear(Norm(x, in.final_norm), in.embedding);
    out.logits.insert(out.logits.end(), logits.begin(), logits.end());
    out.tokens.push_back(Sample(logits, in.random[sequence]));
  }
  return out;
}

}  // namespace decoder
