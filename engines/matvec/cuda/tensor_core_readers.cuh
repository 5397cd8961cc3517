// The readers that multiply halves on tensor cores; see reader.cuh.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_TENSOR_CORE_READERS_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_TENSOR_CORE_READERS_CUH_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/engines/matvec/cuda/codes.cuh"
#include "gemops/engines/matvec/cuda/reader.cuh"

namespace gemops::matvec {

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

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_TENSOR_CORE_READERS_CUH_
