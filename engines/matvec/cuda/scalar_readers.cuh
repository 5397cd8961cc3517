// The readers that multiply with scalar instructions; see reader.cuh.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_SCALAR_READERS_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_SCALAR_READERS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/matvec/cuda/codes.cuh"
#include "gemops/engines/matvec/cuda/reader.cuh"

namespace gemops::matvec {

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

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_SCALAR_READERS_CUH_
