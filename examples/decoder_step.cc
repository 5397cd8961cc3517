// One whole step of a language model, from a token to the next: on the CPU,
// then as one CUDA graph if there is a GPU.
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
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "examples/decoder.h"
#include "examples/graph.h"
#include "gemops/gemops.h"

namespace decoder {
namespace {

using namespace gemops;  // NOLINT(google-build-using-namespace)
using fuse::Expr;
using fuse::Fuse;
using fuse::Fused;

// Each expression is recorded once, and then runs on any stream.

// From the tokens to their embeddings, and their queries, keys and values.
const Fused kProject = Fuse([](const Expr& table, const Expr& tokens,
                               const Expr& norm, const Expr& qkv) {
  const Expr x = Embedding(table, tokens);
  const Expr heads = Reshape(Linear(RmsNorm(x, norm, kEpsilon), qkv),
                             {kBatch, 3 * kHeads, 1, kHeadSize});
  return Expr{x, heads};
});

// What attention needs to know of each sequence's position: its angles, and a
// mask that hides the slots of the cache that lie past it.
const Fused kLocate = Fuse([](const Expr& positions, const Expr& cos,
                              const Expr& sin, const Expr& slots) {
  const Expr at = Reshape(positions, {kBatch, 1, 1});
  return Expr{Embedding(cos, at), Embedding(sin, at),
              slots <= Reshape(at, {kBatch, 1, 1, 1})};
});

// The next three each read their matrices once, for all the sequences.
const Fused kAddHeads =
    Fuse([](const Expr& x, const Expr& heads, const Expr& matrix) {
      return x + Linear(Reshape(heads, {kBatch, kHidden}), matrix);
    });

const Fused kAddMlp = Fuse([](const Expr& x, const Expr& norm, const Expr& gate,
                              const Expr& up, const Expr& down) {
  const Expr normed = RmsNorm(x, norm, kEpsilon);
  return x + Linear(Silu(Linear(normed, gate)) * Linear(normed, up), down);
});

const Fused kLogits =
    Fuse([](const Expr& x, const Expr& norm, const Expr& table) {
      return Linear(RmsNorm(x, norm, kEpsilon), table);
    });

const Fused kShares =
    Fuse([](const Expr& logits) { return Softmax(logits / kTemperature, -1); });

// Top-p keeps the candidates up to the first whose running share reaches kTopP.
// The random number falls somewhere within their total.
const Fused kChoose =
    Fuse([](const Expr& running, const Expr& candidates, const Expr& random) {
      const Expr kept = Amin(Where(running >= kTopP, running, 1), {-1}, true);
      return Gather(candidates, -1, Sum(running < random * kept, {-1}, true));
    });

using State = Inputs<Tensor, Tensor>;

// One call rotates the queries and the keys, appends to the caches and attends.
absl::StatusOr<Tensor> Attend(const Stream& s, const State& in,
                              const View& heads) {
  const auto third = [&](int64_t i) {
    return heads.Slice(1, i * kHeads, (i + 1) * kHeads).value();
  };
  const std::vector<Tensor> located =
      kLocate(s, {in.positions, in.cos, in.sin, Arange(s, 0, kContext).value()})
          .value();
  return AppendAndAttend(s, third(0), in.keys, in.values, third(1), third(2),
                         in.positions, /*cos=*/located[0], /*sin=*/located[1],
                         /*mask=*/located[2]);
}

absl::Status Sample(const Stream& s, const View& logits, const View& random,
                    const Tensor& tokens) {
  const ValuesAndIndices best = Topk(s, logits, kTopK).value();
  const Tensor running =
      Cumsum(s, kShares(s, {best.values}).value()[0], -1).value();
  return kChoose.Into(s, {running, best.indices, random}, {tokens});
}

// Everything that changes between steps is in device memory, so one captured
// graph serves them all.
absl::Status Step(const Stream& s, const State& in, const Tensor& logits,
                  const Tensor& next_tokens) {
  const std::vector<Tensor> projected =
      kProject(s, {in.embedding, in.tokens, in.attention_norm, in.qkv}).value();
  const Tensor heads = Attend(s, in, projected[1]).value();
  std::vector<Tensor> x =
      kAddHeads(s, {projected[0], heads, in.attention_out}).value();
  x = kAddMlp(s, {x[0], in.mlp_norm, in.gate, in.up, in.down}).value();
  absl::Status status =
      kLogits.Into(s, {x[0], in.final_norm, in.embedding}, {logits});
  status.Update(Sample(s, logits, in.random, next_tokens));
  return status;
}

State Upload(const Stream& s, const HostInputs& in) {
  const auto upload = [&](const auto& values, DimSpan sizes) {
    return ToDevice(s, View(values.data(), sizes)).value();
  };
  return {.embedding = upload(in.embedding, {kVocabulary, kHidden}),
          .attention_norm = upload(in.attention_norm, {kHidden}),
          .qkv = upload(in.qkv, {3 * kHidden, kHidden}),
          .attention_out = upload(in.attention_out, {kHidden, kHidden}),
          .mlp_norm = upload(in.mlp_norm, {kHidden}),
          .gate = upload(in.gate, {kInner, kHidden}),
          .up = upload(in.up, {kInner, kHidden}),
          .down = upload(in.down, {kHidden, kInner}),
          .final_norm = upload(in.final_norm, {kHidden}),
          .cos = upload(in.cos, {kContext, kHeadSize}),
          .sin = upload(in.sin, {kContext, kHeadSize}),
          .keys = upload(in.keys, {kBatch, kHeads, kContext, kHeadSize}),
          .values = upload(in.values, {kBatch, kHeads, kContext, kHeadSize}),
          .tokens = upload(in.tokens, {kBatch}),
          .positions = upload(in.positions, {kBatch, 1}),
          .random = upload(in.random, {kBatch, 1})};
}

bool Agrees(const Stream& s, std::string_view title, const View& result,
            const std::vector<double>& expected) {
  const Tensor host =
      ToHost(s, Copy(s, result, DType::kFloat64).value()).value();
  const auto* actual = host.data<double>();
  // The floats are about 1, and float32 has rounded a few sums on the way.
  const bool agrees = std::equal(
      actual, actual + host.numel(), expected.begin(), expected.end(),
      [](double ours, double right) { return std::abs(ours - right) < 1e-5; });
  std::cout << "  " << title << (agrees ? ": agree with" : ": STRAY from")
            << " float64\n";
  return agrees;
}

bool Run(const Stream& s, const HostInputs& inputs) {
  const State in = Upload(s, inputs);
  const Tensor logits =
      Tensor::Empty(s, DType::kFloat32, {kBatch, kVocabulary}).value();
  const Tensor tokens = Tensor::Empty(s, DType::kInt64, {kBatch, 1}).value();
  const absl::Status status =
      RunAsGraph(s, [&] { return Step(s, in, logits, tokens); });
  std::cout << "On " << s.device().ToString() << ": " << status << "\n";
  if (!status.ok()) return false;

  std::cout << "  next tokens: " << ToHost(s, tokens).value() << "\n";
  const Expected expected = StepInFloat64(inputs);
  return Agrees(s, "keys", in.keys, expected.keys) &&
         Agrees(s, "logits", logits, expected.logits) &&
         Agrees(s, "tokens", tokens, expected.tokens);
}

}  // namespace
}  // namespace decoder

int main() {
  const decoder::HostInputs inputs = decoder::MakeInputs();
  if (!decoder::Run(gemops::Stream(), inputs)) return 1;
  const absl::StatusOr<gemops::Stream> gpu =
      gemops::Stream::Create(gemops::Device::Accelerator());
  if (gpu.ok()) return decoder::Run(*gpu, inputs) ? 0 : 1;
  std::cout << "No GPU: " << gpu.status().message() << "\n";
  return std::getenv("GEMOPS_REQUIRE_ACCELERATOR") == nullptr ? 0 : 1;
}
