// A small Llama-like language model of one layer, as decoder_step.cc runs it.

#ifndef GEMOPS_EXAMPLES_DECODER_H_
#define GEMOPS_EXAMPLES_DECODER_H_

#include <cstdint>
#include <vector>

namespace decoder {

inline constexpr int64_t kBatch = 4;
inline constexpr int64_t kHeads = 4;
inline constexpr int64_t kHeadSize = 32;
inline constexpr int64_t kHalf = kHeadSize / 2;
inline constexpr int64_t kHidden = kHeads * kHeadSize;
inline constexpr int64_t kInner = 3 * kHidden;
inline constexpr int64_t kContext = 32;
inline constexpr int64_t kVocabulary = 32000;
inline constexpr double kEpsilon = 1e-6;

inline constexpr double kTemperature = 0.7;
inline constexpr int64_t kTopK = 50;
inline constexpr double kTopP = 0.9;

// All that a step reads, on the host or on a device. A matrix is [out, in].
template <class Floats, class Ints>
struct Inputs {
  Floats embedding;  // Also the matrix that gives the logits.
  Floats attention_norm, qkv, attention_out;
  Floats mlp_norm, gate, up, down;
  Floats final_norm;
  Floats cos, sin;      // [kContext, kHeadSize], with both halves alike
  Floats keys, values;  // [kBatch, kHeads, kContext, kHeadSize]

  // For each sequence: its latest token, that token's place, and a random
  // number in [0, 1).
  Ints tokens, positions;
  Floats random;
};

using HostInputs = Inputs<std::vector<float>, std::vector<int64_t>>;

// Random weights and caches, the same on every call.
HostInputs MakeInputs();

// What a step gives, by plain float64 loops.
struct Expected {
  std::vector<double> keys, logits, tokens;
};
Expected StepInFloat64(const HostInputs& in);

}  // namespace decoder

#endif  // GEMOPS_EXAMPLES_DECODER_H_
