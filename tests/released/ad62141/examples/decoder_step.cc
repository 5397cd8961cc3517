// One step of a language model's decoder, without its matmuls: on the CPU, then
// as one CUDA graph if there is a GPU.
//
//   ./bazelw run //examples:decoder_step
//   ./bazelw run --config=cuda //examples:decoder_step
//
// For brevity it takes results with value(), which ends the program on an
// error. It exits with 1 if a result strays from plain float64 arithmetic.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <random>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "examples/graph.h"
#include "gemops/gemops.h"

namespace gemops {
namespace {

constexpr int64_t kBatch = 4;
constexpr int64_t kHeads = 8;
constexpr int64_t kHeadSize = 64;
constexpr int64_t kHalf = kHeadSize / 2;
constexpr int64_t kHidden = kHeads * kHeadSize;
constexpr int64_t kContext = 32;
constexpr int64_t kPosition = 17;
constexpr int64_t kVocabulary = 50257;
constexpr double kEpsilon = 1e-6;
constexpr double kTemperature = 0.7;

// The model.

Tensor RmsNorm(const Stream& s, const View& x, const View& weight) {
  const Tensor power =
      Mean(s, Mul(s, x, x).value(), {-1}, /*keepdim=*/true).value();
  const Tensor scale = Rsqrt(s, Add(s, power, kEpsilon).value()).value();
  return Mul(s, Mul(s, x, scale).value(), weight).value();
}

// Turns each pair (x[i], x[i + kHalf]) of the last dim by its own angle.
Tensor Rotate(const Stream& s, const View& x, const View& cos,
              const View& sin) {
  const View first = x.Slice(-1, 0, kHalf).value();
  const View second = x.Slice(-1, kHalf, kHeadSize).value();
  const Tensor turned = Cat(s, {Neg(s, second).value(), first}, -1).value();
  return Add(s, Mul(s, x, cos).value(), Mul(s, turned, sin).value()).value();
}

absl::Status SoftmaxInto(const Stream& s, const View& x,
                         const MutableView& out) {
  const Tensor peak = Amax(s, x, {-1}, /*keepdim=*/true).value();
  const Tensor weights = Exp(s, Sub(s, x, peak).value()).value();
  return DivInto(s, weights, Sum(s, weights, {-1}, /*keepdim=*/true).value(),
                 out);
}

struct State {
  Tensor hidden, weight, cos, sin, logits;  // Read.
  Tensor cache, probabilities, tokens;      // Written.
};

// With no matmuls, the normalized state stands in for the keys, and the logits
// are given.
absl::Status Step(const Stream& s, const State& state) {
  const Tensor normed = RmsNorm(s, state.hidden, state.weight);
  const View heads = normed.Reshape({kBatch, kHeads, 1, kHeadSize}).value();
  // The copy converts to bfloat16 as it writes into the middle of the cache.
  absl::Status status =
      CopyInto(s, Rotate(s, heads, state.cos, state.sin),
               state.cache.Slice(2, kPosition, kPosition + 1).value());
  status.Update(SoftmaxInto(s, Div(s, state.logits, kTemperature).value(),
                            state.probabilities));
  status.Update(
      ArgmaxInto(s, state.probabilities, -1, /*keepdim=*/false, state.tokens));
  return status;
}

// The same in float64, one element at a time.

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

struct Inputs {
  Floats hidden, weight, cos, sin, logits;
};

Inputs MakeInputs() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto draw = [&](int64_t count) {
    Floats values(count);
    for (float& value : values) {
      value = std::normal_distribution<float>(0, 2)(random);
    }
    return values;
  };
  Inputs in = {draw(kBatch * kHidden),
               draw(kHidden),
               {},
               {},
               draw(kBatch * kVocabulary)};
  for (int64_t i = 0; i < kHeadSize; ++i) {
    const double angle = kPosition * std::pow(1e4, -1.0 * (i % kHalf) / kHalf);
    in.cos.push_back(std::cos(angle));
    in.sin.push_back(std::sin(angle));
  }
  return in;
}

Doubles ExpectedCache(const Inputs& in) {
  Doubles cache(kBatch * kHeads * kContext * kHeadSize, 0);
  for (int64_t row = 0; row < kBatch; ++row) {
    const float* x = &in.hidden[row * kHidden];
    double squares = 0;
    for (int64_t i = 0; i < kHidden; ++i) squares += double{x[i]} * x[i];
    const auto normed = [&](int64_t i) {
      return x[i] / std::sqrt(squares / kHidden + kEpsilon) * in.weight[i];
    };
    for (int64_t i = 0; i < kHidden; ++i) {
      const int64_t head = row * kHeads + i / kHeadSize;
      const int64_t j = i % kHeadSize;
      const double partner = j < kHalf ? -normed(i + kHalf) : normed(i - kHalf);
      cache[(head * kContext + kPosition) * kHeadSize + j] =
          normed(i) * in.cos[j] + partner * in.sin[j];
    }
  }
  return cache;
}

Doubles ExpectedProbabilities(const Inputs& in) {
  Doubles weights;
  Doubles totals(kBatch, 0);
  for (int64_t i = 0; i < kBatch * kVocabulary; ++i) {
    weights.push_back(std::exp(in.logits[i] / kTemperature));
    totals[i / kVocabulary] += weights[i];
  }
  for (int64_t i = 0; i < kBatch * kVocabulary; ++i) {
    weights[i] /= totals[i / kVocabulary];
  }
  return weights;
}

Doubles ExpectedTokens(const Inputs& in) {
  Doubles tokens;
  for (auto row = in.logits.begin(); row != in.logits.end();
       row += kVocabulary) {
    tokens.push_back(std::max_element(row, row + kVocabulary) - row);
  }
  return tokens;
}

// Whether each element is within `relative` of its own size, plus `absolute`.
bool Agrees(const Stream& s, std::string_view title, const View& result,
            const Doubles& expected, double relative, double absolute) {
  const Tensor host =
      ToHost(s, Copy(s, result, DType::kFloat64).value()).value();
  const auto* actual = host.data<double>();
  const bool agrees = std::equal(
      actual, actual + host.numel(), expected.begin(), expected.end(),
      [&](double ours, double right) {
        return std::abs(ours - right) <= relative * std::abs(right) + absolute;
      });
  std::cout << "  " << title << (agrees ? ": agrees with" : ": STRAYS from")
            << " float64\n";
  return agrees;
}

bool Run(const Stream& s, const Inputs& in) {
  const auto upload = [&](const Floats& values, DimSpan sizes) {
    return ToDevice(s, View(values.data(), sizes)).value();
  };
  const State state = {
      .hidden = upload(in.hidden, {kBatch, kHidden}),
      .weight = upload(in.weight, {kHidden}),
      .cos = upload(in.cos, {kHeadSize}),
      .sin = upload(in.sin, {kHeadSize}),
      .logits = upload(in.logits, {kBatch, kVocabulary}),
      .cache =
          Fill(s, 0, DType::kBFloat16, {kBatch, kHeads, kContext, kHeadSize})
              .value(),
      .probabilities =
          Tensor::Empty(s, DType::kFloat32, {kBatch, kVocabulary}).value(),
      .tokens = Tensor::Empty(s, DType::kInt64, {kBatch}).value(),
  };
  const absl::Status status = RunAsGraph(s, [&] { return Step(s, state); });
  std::cout << "On " << s.device().ToString() << ": " << status << "\n";
  if (!status.ok()) return false;

  std::cout << "  next tokens: " << ToHost(s, state.tokens).value() << "\n";
  // One rounding to bfloat16; and float32 errors in exponents of up to 30.
  return Agrees(s, "cache", state.cache, ExpectedCache(in), 0x1p-8, 1e-5) &&
         Agrees(s, "probabilities", state.probabilities,
                ExpectedProbabilities(in), 1e-5, 0) &&
         Agrees(s, "tokens", state.tokens, ExpectedTokens(in), 0, 0);
}

}  // namespace
}  // namespace gemops

int main() {
  const gemops::Inputs inputs = gemops::MakeInputs();
  if (!gemops::Run(gemops::Stream(), inputs)) return 1;
  const absl::StatusOr<gemops::Stream> gpu =
      gemops::Stream::Create(gemops::Device::Accelerator());
  if (gpu.ok()) return gemops::Run(*gpu, inputs) ? 0 : 1;
  std::cout << "No GPU: " << gpu.status().message() << "\n";
  return std::getenv("GEMOPS_REQUIRE_ACCELERATOR") == nullptr ? 0 : 1;
}
