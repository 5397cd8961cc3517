// How a warp multiplies its share of a stage with the input: one class for each
// Layout. A chunk is half a run. A reader has these members:
//   Stage                   the class that copies its weights;
//   Fetch(input, cursor)    starts loading what else that step needs;
//   Take(share, step)       loads the weights of the step that was fetched;
//   Add(input, step)        adds their products to its sums;
//   Spill(totals)           stores the warp's sums, and starts again from zero.
// The next step's Fetch() comes between Take() and Add(), to hide its latency.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_READERS_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_READERS_CUH_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/engines/matvec/cuda/codes.cuh"
#include "gemops/engines/matvec/cuda/stages.cuh"

namespace gemops::matvec {

inline constexpr int kChunks = 2 * kRuns;

using Input = Matrix<const std::byte>;

template <class P>
__device__ __forceinline__ P LoadIf(bool is_wanted, const std::byte* from) {
  return is_wanted ? *reinterpret_cast<const P*>(from) : P{};
}

// What all readers share.
template <class ItsStage>
class Reader {
 public:
  using Stage = ItsStage;

  __device__ explicit Reader(const Arguments& args) : args_(args) {}

 protected:
  static constexpr int kChunkInputs = Stage::kRunInputs / 2;

  // How many inputs one of a warp's chunks lies after its first.
  static constexpr uint32_t OffsetOf(int chunk) {
    return (chunk / 2 * 2 * kWarps + chunk % 2) * kChunkInputs;
  }

  static __device__ uint32_t StartOf(uint32_t step, int chunk) {
    return RunAt(step, 0) * Stage::kRunInputs + OffsetOf(chunk);
  }

  // The first of this lane's inputs there, if a quad's lanes share them.
  static __device__ uint32_t OwnStart(uint32_t step, int chunk) {
    return StartOf(step, chunk) + InQuad() * (kChunkInputs / 4);
  }

  __device__ bool Has(uint32_t input) const {
    return input < static_cast<uint32_t>(args_.inputs);
  }

  // For a RowStage. Vector i has chunk i / 2, of the quad's output or else of
  // the one 8 further. Past the inputs' end it is zeros if kClears, or else
  // stale.
  template <bool kClears = true>
  __device__ void TakeRows(const std::byte* share, uint32_t step,
                           uint4 (&vectors)[2 * kChunks]) const {
#pragma unroll
    for (int i = 0; i < 2 * kChunks; ++i) {
      vectors[i] =
          LoadIf<uint4>(!kClears || Has(OwnStart(step, i / 2)),
                        share + Stage::OffsetOf(Quad() + i % 2 * 8, i / 4,
                                                i / 2 % 2 * 4 + InQuad()));
    }
  }

  // Past the last output, a quad repeats that.
  template <class Cursor>
  static __device__ uint32_t OwnOutput(const Cursor& at, int half) {
    return min(at.first_output() + 8 * half + Quad(),
               static_cast<uint32_t>(at.product().outputs) - 1);
  }

  const Arguments& args_;
};

// Tensor cores take the weights as the 16 x 16 operand, and 8 of the input's
// rows as the other. They never mix rows, so a row's bits ignore its batch.
// Which inputs meet in one instruction is free, as long as both operands agree.
// So each lane simply takes consecutive ones.
template <class T, int kRows, class Stage>
class TensorCoreReader : public Reader<Stage> {
 public:
  using TensorCoreReader::Reader::Reader;

  __device__ void Spill(TileRow* totals) {
#pragma unroll
    for (int i = 0; i < kRows / 2; ++i) {
      const int row = i / 4 * 8 + 2 * InQuad() + i % 2;
      float& even = sums_[0][i / 4][i % 4];
      float& odd = sums_[1][i / 4][i % 4];
      if (row < this->args_.rows) {
        totals[row][output_of_[i / 2 % 2]] = even + odd;
      }
      even = odd = 0;
    }
  }

 protected:
  // Eight consecutive inputs, of the quad's row and of the one 8 further.
  struct Eight {
    uint4 of_rows[kRows / 8];
  };

  // Those from `more` after this lane's start in a chunk.
  __device__ Eight LoadEight(const Input& input, uint32_t step, int chunk,
                             int more = 0) const {
    Eight eight;
#pragma unroll
    for (int i = 0; i < kRows / 8; ++i) {
      const int row = 8 * i + Quad();
      const std::byte* first = input.data + row * input.row_stride +
                               this->OwnStart(step, 0) * uint32_t{sizeof(T)};
      eight.of_rows[i] = LoadIf<uint4>(
          row < this->args_.rows && this->Has(this->OwnStart(step, chunk)),
          first + (this->OffsetOf(chunk) + more) * sizeof(T));
    }
    return eight;
  }

  // `top` and `bottom` have four pairs of weights for each of the lane's
  // outputs. The two instructions add to those sets of sums.
  template <int kFirstSet = 0, int kSecondSet = 1>
  __device__ void AddEight(const Eight& eight, const uint4& top,
                           const uint4& bottom) {
#pragma unroll
    for (int i = 0; i < kRows / 8; ++i) {
      const uint4& x = eight.of_rows[i];
      cuda::MultiplyInWarp<kIsBrain<T>>({top.x, bottom.x, top.y, bottom.y},
                                        {x.x, x.y}, sums_[kFirstSet][i]);
      cuda::MultiplyInWarp<kIsBrain<T>>({top.z, bottom.z, top.w, bottom.w},
                                        {x.z, x.w}, sums_[kSecondSet][i]);
    }
  }

  // Which of the tile's outputs this lane's sums are.
  int output_of_[2] = {Quad(), Quad() + 8};
  // Two sets, so that an instruction need not wait for the one before.
  float sums_[2][kRows / 8][4] = {};
};

// For halves. Vectors 2 * i and 2 * i + 1 are the top and the bottom of chunk
// i.
template <class T, int kRows, class Stage>
class HalfReader : public TensorCoreReader<T, kRows, Stage> {
 public:
  using HalfReader::TensorCoreReader::TensorCoreReader;

  template <class Cursor>
  __device__ void Fetch(const Input& input, const Cursor& at) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      inputs_[chunk] = fetched_[chunk];
      fetched_[chunk] = this->LoadEight(input, at.step(), chunk);
    }
  }

  __device__ void Add(const Input&, uint32_t) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      this->AddEight(inputs_[chunk], weights_[2 * chunk],
                     weights_[2 * chunk + 1]);
    }
  }

 protected:
  uint4 weights_[2 * kChunks];
  HalfReader::Eight inputs_[kChunks];
  HalfReader::Eight fetched_[kChunks] = {};
};

template <class T, int kRows>
class HalfRows : public HalfReader<T, kRows, RowStage<16>> {
 public:
  using HalfRows::HalfReader::HalfReader;

  __device__ void Take(const std::byte* share, uint32_t step) {
    this->TakeRows(share, step, this->weights_);
  }
};

// A lane loads four outputs' weights for one input, and the warp transposes
// them.
template <class T, int kRows>
class HalfColumns : public HalfReader<T, kRows, ColumnStage<T>> {
 public:
  __device__ explicit HalfColumns(const Arguments& args)
      : HalfColumns::HalfReader(args) {
    this->output_of_[0] = Quad() / 2 * 4 + Quad() % 2;
    this->output_of_[1] = this->output_of_[0] + 2;
  }

  __device__ void Take(const std::byte* share, uint32_t) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      cuda::WordsOf<uint4> halves[2];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const uint32_t input =
            chunk * this->kChunkInputs + Quad() / 2 * 8 + 2 * i + Quad() % 2;
        const uint2 four =
            cuda::LoadPack<T, 4>(share + input * ColumnStage<T>::kColumnBytes +
                                 InQuad() * sizeof(uint2));
        halves[0].word[i] = cuda::TransposeInWarp(four.x);
        halves[1].word[i] = cuda::TransposeInWarp(four.y);
      }
      for (int i = 0; i < 2; ++i) {
        this->weights_[2 * chunk + i] = cuda::BitCast<uint4>(halves[i]);
      }
    }
  }
};

// A lane's vector of codes lies within one group, and so has one scale. With a
// shortcut, the first set of sums has the steps that SubnormalCodes serves.
template <class T, int kRows, class Codes, bool kHasShortcut = false>
class QuantizedRows
    : public TensorCoreReader<T, kRows, RowStage<16 / Codes::kPairs>> {
 public:
  using QuantizedRows::TensorCoreReader::TensorCoreReader;

  template <class Cursor>
  __device__ void Fetch(const Input&, const Cursor& at) {
    for (int i = 0; i < 2 * kChunks; ++i) scales_[i] = fetched_[i];
    if (at.is_done() || !HasNewScales(at.step())) return;
    if (at.step() == 0) {
      for (int half = 0; half < 2; ++half) {
        scale_rows_[half] =
            at.product().scales.At(this->OwnOutput(at, half), 0);
      }
    }
    if (this->args_.format.scale_dtype == DType::kFloat32) {
      FetchScales<float>(at.step());
    } else {
      FetchScales<T>(at.step());
    }
  }

  __device__ void Take(const std::byte* share, uint32_t step) {
    // Any bits are finite as ints.
    this->template TakeRows<std::is_same_v<Codes, Float8Codes<T>>>(share, step,
                                                                   codes_);
  }

  __device__ void Add(const Input& input, uint32_t step) {
    if constexpr (kHasShortcut) {
      const Shortcut shortcut(this->args_.format);
      if (HasNewScales(step)) {
        takes_shortcut_ = cuda::WarpAll(shortcut.Serves(scales_));
      }
      if (takes_shortcut_) return AddWith<0, 0>(shortcut, input, step);
    }
    // Past the inputs' end a scale is 0, so that no weight there is infinite.
#pragma unroll
    for (int i = 0; i < 2 * kChunks; ++i) {
      if (!this->Has(this->OwnStart(step, i / 2))) scales_[i] = {};
    }
    AddWith<kHasShortcut, 1>(Codes(this->args_.format), input, step);
  }

  __device__ void Spill(TileRow* totals) {
    if constexpr (kHasShortcut) {
      for (int i = 0; i < kRows / 2; ++i) {
        this->sums_[0][i / 4][i % 4] *= Shortcut::kGain;
      }
    }
    QuantizedRows::TensorCoreReader::Spill(totals);
  }

 private:
  using Shortcut = SubnormalCodes<16 / Codes::kPairs>;

  __device__ bool HasNewScales(uint32_t step) const {
    return step == 0 || this->args_.group.divisor !=
                            static_cast<uint32_t>(this->args_.inputs);
  }

  template <class S>
  __device__ void FetchScales(uint32_t step) {
    const uint32_t last = this->args_.inputs - 1;
#pragma unroll
    for (int i = 0; i < 2 * kChunks; ++i) {
      const uint32_t group =
          this->args_.group.Divide(min(this->OwnStart(step, i / 2), last));
      fetched_[i] = {
          cuda::LoadPack<S, 1>(scale_rows_[i % 2] + size_t{group} * sizeof(S))};
    }
  }

  template <int kFirstSet, int kSecondSet, class AnyCodes>
  __device__ void AddWith(const AnyCodes& codes, const Input& input,
                          uint32_t step) {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      if (!this->Has(this->StartOf(step, 2 * run))) break;
#pragma unroll
      for (int i = 0; i < 2 * Codes::kPairs; ++i) {
        const int chunk = 2 * run + i / Codes::kPairs;
        const int eight = i % Codes::kPairs;
        auto x = this->LoadEight(input, step, chunk, 8 * eight);
        for (uint4& each : x.of_rows) each = Arranged(each);
        this->template AddEight<kFirstSet, kSecondSet>(
            x, Unpacked(codes, 2 * chunk, eight),
            Unpacked(codes, 2 * chunk + 1, eight));
      }
    }
  }

  // The weights from 8 * `eight` on, of one of the vectors.
  template <class AnyCodes>
  __device__ uint4 Unpacked(const AnyCodes& codes, int vector,
                            int eight) const {
    constexpr int kWords = 4 / Codes::kPairs;
    uint32_t pairs[kWords][Codes::kPairs];
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      codes.Unpack(cuda::BitsAt<uint32_t>(codes_[vector], kWords * eight + i),
                   scales_[vector], pairs[i]);
    }
    return cuda::BitCast<uint4>(pairs);
  }

  // Eight inputs, paired as their weights are.
  __device__ uint4 Arranged(uint4 x) const {
    if constexpr (Codes::kPairs == 2) return x;
    constexpr uint32_t kFirsts = 0x5410;
    constexpr uint32_t kSeconds = 0x7632;
    const bool swaps = this->args_.format.packing == Packing::kHighFirst;
    const uint32_t low = swaps ? kSeconds : kFirsts;
    const uint32_t high = swaps ? kFirsts : kSeconds;
    return {cuda::PickBytes(x.x, x.z, low), cuda::PickBytes(x.x, x.z, high),
            cuda::PickBytes(x.y, x.w, low), cuda::PickBytes(x.y, x.w, high)};
  }

  uint4 codes_[2 * kChunks];
  const std::byte* scale_rows_[2];
  Scale<T> scales_[2 * kChunks];
  Scale<T> fetched_[2 * kChunks] = {};
  bool takes_shortcut_ = false;
};

// Tensor cores would round float32, so these readers multiply and add. A lane
// has kOutputs outputs, and 8 / kOutputs inputs of each chunk.
template <int kRows, int kOutputs, class Stage>
class ScalarReader : public Reader<Stage> {
 public:
  using ScalarReader::Reader::Reader;

  template <class Cursor>
  __device__ void Fetch(const Input&, const Cursor&) {}

  // The lanes that have the same outputs are a quad, or one of each quad.
  __device__ void Spill(TileRow* totals) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (row >= this->args_.rows) break;
#pragma unroll
      for (int i = 0; i < kOutputs; ++i) {
        const float sum = cuda::WarpReduce(
            sums_[row][i], [](float a, float b) { return a + b; },
            kOutputs == 2 ? 4 : cuda::kWarp, kOutputs == 2 ? 1 : 4);
        if ((kOutputs == 2 ? InQuad() : Quad()) == 0) {
          totals[row][kOutputs == 2 ? Quad() + 8 * i : 4 * InQuad() + i] = sum;
        }
        sums_[row][i] = 0;
      }
    }
  }

 protected:
  // `load(row, chunk)` gives a pack with this lane's inputs.
  template <class Function>
  __device__ void AddAll(const Input& input, Function load) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (row >= this->args_.rows) break;
#pragma unroll
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        const auto x = load(input.data + row * input.row_stride, chunk);
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          // A lane's vectors go along the inputs or along the outputs.
          float& sum = sums_[row][kOutputs == 2 ? i / 4 : i % 4];
          sum = fmaf(
              cuda::Decode<float, float>(weights_[2 * chunk + i / 4], i % 4),
              cuda::Decode<float, float>(x, kOutputs == 2 ? i % 4 : i / 4),
              sum);
        }
      }
    }
  }

  uint4 weights_[2 * kChunks];
  float sums_[kRows][kOutputs] = {};
};

template <int kRows>
class FloatRows : public ScalarReader<kRows, 2, RowStage<32>> {
 public:
  using FloatRows::ScalarReader::ScalarReader;

  __device__ void Take(const std::byte* share, uint32_t step) {
    this->TakeRows(share, step, this->weights_);
  }

  __device__ void Add(const Input& input, uint32_t step) {
    this->AddAll(input, [&](const std::byte* row, int chunk) {
      const uint32_t start = this->OwnStart(step, chunk);
      return LoadIf<uint4>(this->Has(start),
                           row + size_t{start} * sizeof(float));
    });
  }
};

// A quad takes two consecutive inputs of each chunk.
template <int kRows>
class FloatColumns : public ScalarReader<kRows, 4, ColumnStage<float>> {
 public:
  using FloatColumns::ScalarReader::ScalarReader;

  __device__ void Take(const std::byte* share, uint32_t) {
#pragma unroll
    for (int i = 0; i < 2 * kChunks; ++i) {
      const uint32_t input = i / 2 * this->kChunkInputs + 2 * Quad() + i % 2;
      this->weights_[i] = cuda::LoadPack<float, 4>(
          share + input * ColumnStage<float>::kColumnBytes +
          InQuad() * sizeof(uint4));
    }
  }

  __device__ void Add(const Input& input, uint32_t step) {
    this->AddAll(input, [&](const std::byte* row, int chunk) {
      const uint32_t start = this->StartOf(step, chunk) + 2 * Quad();
      return LoadIf<uint2>(this->Has(start),
                           row + size_t{start} * sizeof(float));
    });
  }
};

// Any format and strides. A quad's lanes take every fourth input, so that they
// read neighbours.
template <class T>
class AnyWeights : public ScalarReader<kMostRows, 2, NoStage> {
 public:
  using ScalarReader::ScalarReader;

  template <class Cursor>
  __device__ void Fetch(const Input&, const Cursor& at) {
    product_ = &at.product();
    for (int half = 0; half < 2; ++half) outputs_[half] = OwnOutput(at, half);
  }

  __device__ void Take(const std::byte*, uint32_t step) {
#pragma unroll
    for (int i = 0; i < 2 * kChunks; ++i) {
      weights_[i] = Gather(step, i / 2, [&](uint32_t input) {
        if (args_.format.is_quantized()) {
          return Unpacked(args_, *product_, outputs_[i % 2], input);
        }
        return cuda::LoadAs<float, T>(
            product_->weight.At(outputs_[i % 2], input));
      });
    }
  }

  __device__ void Add(const Input& input, uint32_t step) {
    AddAll(input, [&](const std::byte* row, int chunk) {
      return Gather(step, chunk, [&](uint32_t at) {
        return cuda::LoadAs<float, T>(row + size_t{at} * sizeof(T));
      });
    });
  }

 private:
  // A pack of `load(input)`, for this lane's inputs in a chunk.
  template <class Function>
  __device__ uint4 Gather(uint32_t step, int chunk, Function load) const {
    return cuda::PackBits<float, 4>([&](int i) {
      const uint32_t input = StartOf(step, chunk) + 4 * i + InQuad();
      return Has(input) ? cuda::BitCast<uint32_t>(load(input)) : 0;
    });
  }

  static __device__ __noinline__ float Unpacked(const Arguments& args,
                                                const Product& product,
                                                uint32_t output,
                                                uint32_t input) {
    const Format& format = args.format;
    const uint32_t byte = cuda::LoadPack<uint8_t, 1>(product.weight.At(
        output, format.packing == Packing::kNone ? input : input / 2));
    const std::byte* from = product.scales.At(output, args.group.Divide(input));
    const float scale = format.scale_dtype == DType::kFloat32
                            ? cuda::LoadAs<float, float>(from)
                            : cuda::LoadAs<float, T>(from);
    const float exact = DecodeOne(format, byte, input) * scale;
    return cuda::Decode<float, T>(cuda::Encode<T, 1>(&exact));
  }

  const Product* product_;
  uint32_t outputs_[2];
};

template <Layout kLayout, class T, int kRows>
__device__ __forceinline__ auto MakeReader(const Arguments& args) {
  constexpr bool kIsHalf = lanes::kIsHalf<T>;
  constexpr bool kHasShortcut = kIsBrain<T> && cuda::kHasPairFma;
  if constexpr (kLayout == Layout::kRows) {
    return std::conditional_t<kIsHalf, HalfRows<T, kRows>, FloatRows<kRows>>(
        args);
  } else if constexpr (kLayout == Layout::kColumns) {
    return std::conditional_t<kIsHalf, HalfColumns<T, kRows>,
                              FloatColumns<kRows>>(args);
  } else if constexpr (kLayout == Layout::kBytes) {
    return QuantizedRows<T, kRows, IntCodes<T, 8>, kHasShortcut>(args);
  } else if constexpr (kLayout == Layout::kFloat8) {
    return QuantizedRows<T, kRows, Float8Codes<T>>(args);
  } else if constexpr (kLayout == Layout::kNibbles) {
    return QuantizedRows<T, kRows, NibbleCodes<T>, kHasShortcut>(args);
  } else if constexpr (kLayout == Layout::kWideNibbles) {
    return QuantizedRows<T, kRows, IntCodes<T, 4>>(args);
  } else {
    return AnyWeights<T>(args);
  }
}

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_READERS_CUH_
