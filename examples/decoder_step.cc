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
#include <utility>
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

// The lookup is the load of the norm's kernel.
const Fused kEmbed =
    Fuse([](const Expr& table, const Expr& tokens, const Expr& weight) {
      const Expr x = Embedding(table, tokens);
      return Expr{x, RmsNorm(x, weight, kEpsilon)};
    });

// gemops has no matmul, and an engine would call its BLAS here. For a few
// sequences, a sum of products will do: they are never stored.
const Fused kLinear = Fuse([](const Expr& x, const Expr& matrix) {
  return Sum(Reshape(x, {kBatch, 1, -1}) * matrix, {-1});
});

// The mask hides the slots of the cache that lie past a sequence's position.
const Fused kAttend = Fuse([](const Expr& query, const Expr& keys,
                              const Expr& values, const Expr& slots,
                              const Expr& positions) {
  const Expr scores = Sum(Reshape(query, {kBatch, kHeads, 1, -1}) * keys, {-1});
  const Expr is_seen = slots <= Reshape(positions, {kBatch, 1, 1});
  const Expr shares =
      Softmax(Where(is_seen, scores / std::sqrt(kHeadSize), -INFINITY), -1);
  return Sum(Reshape(shares, {kBatch, kHeads, -1, 1}) * values, {2});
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

Tensor Linear(const Stream& s, const View& x, const View& matrix) {
  return std::move(kLinear(s, {x, matrix}).value()[0]);
}

using State = Inputs<Tensor, Tensor>;

// Appends to the caches, and attends to them.
absl::StatusOr<Tensor> Attention(const Stream& s, const State& in,
                                 const View& x) {
  const Tensor qkv = Linear(s, x, in.qkv);
  const View heads = qkv.Reshape({kBatch, 3 * kHeads, kHeadSize}).value();
  const View positions = in.positions.Reshape({kBatch, 1}).value();
  // Queries and keys turn in one pass.
  const Tensor turned = fuse::Rotary(s, heads.Slice(1, 0, 2 * kHeads).value(),
                                     Embedding(s, in.cos, positions).value(),
                                     Embedding(s, in.sin, positions).value())
                            .value();

  // cache[sequences, :, positions] = rows
  const Tensor sequences = Arange(s, 0, kBatch).value();
  const auto append = [&](const Tensor& cache, const View& rows) {
    return IndexPutInto(s, cache, {sequences, in.positions}, {0, 2}, rows,
                        /*accumulate=*/false, Ordering::kNone, cache);
  };
  absl::Status status =
      append(in.keys, turned.Slice(1, kHeads, 2 * kHeads).value());
  status.Update(
      append(in.values, heads.Slice(1, 2 * kHeads, 3 * kHeads).value()));
  if (!status.ok()) return status;

  const std::vector<Tensor> mixed =
      kAttend(s, {turned.Slice(1, 0, kHeads).value(), in.keys, in.values,
                  Arange(s, 0, kContext).value(), in.positions})
          .value();
  return Linear(s, mixed[0], in.attention_out);
}

Tensor Mlp(const Stream& s, const State& in, const View& x) {
  const Tensor both = Linear(s, x, in.gate_up);
  const View gate = both.Slice(1, 0, kInner).value();
  const View up = both.Slice(1, kInner, 2 * kInner).value();
  return Linear(s, fuse::SiluMul(s, gate, up).value(), in.down);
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
  const std::vector<Tensor> embedded =
      kEmbed(s, {in.embedding, in.tokens, in.attention_norm}).value();
  const fuse::NormedSum attended =
      fuse::AddRmsNorm(s, Attention(s, in, embedded[1]).value(), embedded[0],
                       in.mlp_norm, kEpsilon)
          .value();
  const fuse::NormedSum last =
      fuse::AddRmsNorm(s, Mlp(s, in, attended.normed), attended.sum,
                       in.final_norm, kEpsilon)
          .value();
  absl::Status status = kLinear.Into(s, {last.normed, in.embedding}, {logits});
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
          .gate_up = upload(in.gate_up, {2 * kInner, kHidden}),
          .down = upload(in.down, {kHidden, kInner}),
          .final_norm = upload(in.final_norm, {kHidden}),
          .cos = upload(in.cos, {kContext, kHalf}),
          .sin = upload(in.sin, {kContext, kHalf}),
          .keys = upload(in.keys, {kBatch, kHeads, kContext, kHeadSize}),
          .values = upload(in.values, {kBatch, kHeads, kContext, kHeadSize}),
          .tokens = upload(in.tokens, {kBatch}),
          .positions = upload(in.positions, {kBatch}),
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
