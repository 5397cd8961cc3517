// Skinny products on the CPU. Threads share out the outputs, and each takes its
// own a panel at a time: it sums the panel in float32, adds the bias and
// rounds. The order of a sum depends only on the number of inputs and on the
// weight's format and layout.

#include "gemops/engines/matvec/engine.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "gemops/device/status_macros.h"
#include "gemops/engines/matvec/cpu/kernels.h"
#include "gemops/ops/cpu/dot.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/workspace.h"
#include "gemops/ops/launch.h"

namespace gemops::matvec {
namespace {

using cpu::FloatRows;
using cpu::kDotsInTile;
using cpu::kWholeFloats;
using cpu::PadTo;
using cpu::Tile;

// The most sums in a panel, over all rows.
constexpr int64_t kPanelSums = 4096;

// For a weight that is dense along its inputs: the most outputs in a panel, and
// the most inputs in a block, which is summed on its own.
constexpr int64_t kPanelOutputs = 64;
constexpr int64_t kBlockInputs = 2048;

// The inputs in a block of a weight that is dense along its outputs.
constexpr int kTransposedBlockInputs = 16;

// Products come one right after another, so the threads are awake, and a share
// of a quarter of the usual size is worth a thread's while.
constexpr double kEagerness = 4;

template <class Byte>
Tile TileOf(const Matrix<Byte>& matrix, DType dtype) {
  return {const_cast<std::byte*>(matrix.data), dtype, matrix.row_stride,
          matrix.column_stride};
}

Matrix<const std::byte> MatrixOf(const Tile& tile) {
  return {tile.data, tile.row_stride, tile.column_stride};
}

int64_t WeightsPerElement(const Format& format) {
  return format.packing == Packing::kNone ? 1 : 2;
}

// Whether a product's weight is read along its outputs.
bool IsTransposed(const Work& work, const Product& product) {
  const int64_t size = SizeOf(work.dtype);
  return !work.format.is_quantized() && product.weight.row_stride == size &&
         product.weight.column_stride != size;
}

// The input as the loops read it, with rows that are aligned, and padded with
// zeros to a multiple of kInputStep.
class Input {
 public:
  explicit Input(const Stream& stream) : scratch_(stream) {}

  absl::Status Prepare(const Work& work) {
    const bool has_pairs = work.dtype == DType::kBFloat16 && HasBFloat16Pairs();
    // The extra step keeps the rows in different sets of the L1 cache.
    const int64_t stride = PadTo(work.inputs, kInputStep) + kInputStep;
    const int64_t count = work.rows * stride;
    GEMOPS_RETURN_IF_ERROR(scratch_.Allocate(
        (count + (has_pairs ? count / 2 : 0)) * sizeof(float)));
    floats_ = {reinterpret_cast<float*>(scratch_.data()), stride};
    const Tile from = TileOf(work.input, work.dtype);
    const cpu::Extent extent = {work.rows, work.inputs};
    cpu::CopyAndPadRows(from, floats_.AsTile(), extent);
    if (!has_pairs) return absl::OkStatus();
    pairs_ = {floats_.data + count, stride / 2};
    cpu::CopyAndPadRows(from, Tile::Dense(pairs_.data, work.dtype, stride),
                        extent);
    for (int row = 0; row < work.rows; ++row) {
      least_trusted_[row] = LeastTrustedSum(floats_[row], stride);
    }
    return absl::OkStatus();
  }

  Arithmetic fastest() const {
    return pairs_.data != nullptr ? Arithmetic::kBFloat16Pairs
                                  : Arithmetic::kFloat32;
  }

  // The rows from one of their inputs on.
  FloatRows From(int64_t input, Arithmetic arithmetic) const {
    return arithmetic == Arithmetic::kFloat32 ? floats_.From(0, input)
                                              : pairs_.From(0, input / 2);
  }

  // Whether a sum that kBFloat16Pairs gave for this row is as good as any.
  bool Trusts(int row, float sum) const {
    return std::abs(sum) >= least_trusted_[row];
  }

 private:
  Scratch scratch_;
  FloatRows floats_ = {};
  FloatRows pairs_ = {};
  float least_trusted_[kMostRows];
};

struct Buffers {
  alignas(cpu::kCacheLine) float sums[kPanelSums];
  float other_sums[kPanelSums];
  // A tile of weights that the loops cannot read where it lies.
  float stage[kDotsInTile * kBlockInputs];
  float unpacked[kBlockInputs];
};

// Computes some consecutive outputs of one product.
class Panel {
 public:
  // The most outputs that a panel of this product may have.
  static int64_t Capacity(const Work& work, const Product& product) {
    if (!IsTransposed(work, product)) return kPanelOutputs;
    return kPanelSums / work.rows / kPanelOutputs * kPanelOutputs;
  }

  Panel(const Work& work, const Product& product, const Input& input,
        int64_t first, int64_t outputs, Buffers& buffers)
      : work_(work),
        product_(product),
        input_(input),
        first_(first),
        outputs_(outputs),
        buffers_(buffers),
        weight_(TileOf(product.weight, work.format.dtype).At(first, 0)),
        sums_{buffers.sums, PadTo(outputs, kWholeFloats)},
        other_sums_{buffers.other_sums, sums_.stride} {}

  void Run() {
    if (IsTransposed(work_, product_)) {
      SumTransposed();
    } else {
      Sum(input_.fastest(), sums_);
      if (input_.fastest() != Arithmetic::kFloat32) RedoUntrustedSums();
    }
    const cpu::Extent extent = {work_.rows, outputs_};
    if (product_.bias.data != nullptr) {
      cpu::CopyAndPadRows(TileOf(product_.bias, work_.dtype).At(0, first_),
                          other_sums_.AsTile(), extent);
      for (int64_t i = 0; i < work_.rows * sums_.stride; ++i) {
        buffers_.sums[i] += buffers_.other_sums[i];
      }
    }
    cpu::CopyRows(sums_.AsTile(),
                  TileOf(product_.out, work_.dtype).At(0, first_), extent);
  }

 private:
  void Sum(Arithmetic arithmetic, FloatRows sums) {
    std::fill_n(sums.data, work_.rows * sums.stride, 0);
    const Format& format = work_.format;
    const bool has_odd_groups =
        format.group % kInputStep != 0 && format.group != work_.inputs;
    const int64_t whole =
        has_odd_groups ? 0 : work_.inputs / kInputStep * kInputStep;
    for (int64_t begin = 0; begin < whole; begin += kBlockInputs) {
      AddBlock(begin, std::min(kBlockInputs, whole - begin), arithmetic, sums);
    }
    for (int64_t begin = whole; begin < work_.inputs; begin += kBlockInputs) {
      AddOddBlock(begin, std::min(kBlockInputs, work_.inputs - begin),
                  arithmetic, sums);
    }
  }

  // Adds the terms of `inputs` inputs, which the loops take as they are stored.
  void AddBlock(int64_t begin, int64_t inputs, Arithmetic arithmetic,
                FloatRows sums) {
    const Format& format = work_.format;
    const DotLoop loop = FindDotLoop(work_.dtype, format, arithmetic);
    const FloatRows input = input_.From(begin, arithmetic);
    const int64_t columns = inputs / WeightsPerElement(format);
    const Tile weight = weight_.At(0, begin / WeightsPerElement(format));
    const bool is_last = begin + inputs + kInputStep > work_.inputs;
    const Tile next = is_last ? weight_.At(outputs_, 0) : weight.At(0, columns);
    Block block = {MatrixOf(weight), outputs_, inputs, next.data};
    if (format.is_quantized()) {
      block.scales = product_.scales;
      block.scales.data = product_.scales.At(first_, begin / format.group);
      block.first_group = format.group - begin % format.group;
    }
    if (weight.HasDenseRows()) {
      return loop(format, input, work_.rows, block, sums);
    }
    const Tile stage = Tile::Dense(buffers_.stage, format.dtype, columns);
    block.weight = MatrixOf(stage);
    block.next = stage.data;
    for (int64_t output = 0; output < outputs_; output += kDotsInTile) {
      block.outputs = std::min<int64_t>(kDotsInTile, outputs_ - output);
      cpu::CopyTile(weight.At(output, 0), stage, {block.outputs, columns});
      loop(format, input, work_.rows, block, sums.From(0, output));
      block.scales.data = block.scales.At(block.outputs, 0);
    }
  }

  // The same for inputs that do not come in whole steps. Their weights are
  // first unpacked and padded, a tile at a time.
  void AddOddBlock(int64_t begin, int64_t inputs, Arithmetic arithmetic,
                   FloatRows sums) {
    const Format plain = {work_.dtype};
    const DotLoop loop = FindDotLoop(work_.dtype, plain, arithmetic);
    const int64_t padded = PadTo(inputs, kInputStep);
    const Tile stage = Tile::Dense(buffers_.stage, work_.dtype, padded);
    for (int64_t output = 0; output < outputs_; output += kDotsInTile) {
      const int64_t count = std::min<int64_t>(kDotsInTile, outputs_ - output);
      for (int64_t i = 0; i < count; ++i) {
        cpu::CopyAndPadRows(work_.format.is_quantized()
                                ? Unpack(output + i, begin, inputs)
                                : weight_.At(output + i, begin),
                            stage.At(i, 0), {1, inputs});
      }
      loop(plain, input_.From(begin, arithmetic), work_.rows,
           {MatrixOf(stage), count, padded, stage.data}, sums.From(0, output));
    }
  }

  // Some weights of one output, as floats that are not yet rounded.
  Tile Unpack(int64_t output, int64_t begin, int64_t inputs) {
    const Format& format = work_.format;
    for (int64_t i = 0; i < inputs;) {
      const int64_t group = (begin + i) / format.group;
      float scale = 0;
      cpu::Cast(product_.scales.At(first_ + output, group), format.scale_dtype,
                &scale, DType::kFloat32, 1);
      for (; i < inputs && begin + i < (group + 1) * format.group; ++i) {
        buffers_.unpacked[i] = Code(output, begin + i) * scale;
      }
    }
    return Tile::Dense(buffers_.unpacked, DType::kFloat32, inputs);
  }

  // The value of one code, less the zero point.
  float Code(int64_t output, int64_t input) const {
    const Format& format = work_.format;
    const bool is_packed = format.packing != Packing::kNone;
    int code = static_cast<int>(
        *weight_.At(output, is_packed ? input / 2 : input).data);
    if (internal::IsStorageOnly(format.dtype))
      return Float8Value(format.dtype, code);
    if (is_packed) {
      const bool is_high =
          (input % 2 == 1) == (format.packing == Packing::kLowFirst);
      code = is_high ? code >> 4 : code & 15;
    }
    const int range = is_packed ? 16 : 256;
    if (format.dtype == DType::kInt8 && code >= range / 2) code -= range;
    return static_cast<float>(code - format.zero_point);
  }

  // See LoadCodes() in readers-inl.h.
  static float Float8Value(DType dtype, int code) {
    const auto value = [](int bits) {
      return static_cast<float>(
          std::bit_cast<Float16>(static_cast<uint16_t>(bits)));
    };
    if (dtype == DType::kFloat8E5M2) return value(code << 8);
    if ((code & 0x7F) == 0x7F) return NAN;
    return 256 * value((code & 0x80) << 8 | (code & 0x7F) << 7);
  }

  // Replaces the sums that the flushing of denormals may have changed, and no
  // others, so that no result depends on its neighbours.
  void RedoUntrustedSums() {
    int untrusted = 0;
    for (int row = 0; row < work_.rows; ++row) {
      for (int64_t i = 0; i < outputs_; ++i) {
        untrusted += !input_.Trusts(row, sums_[row][i]);
      }
    }
    if (untrusted == 0) return;
    Sum(Arithmetic::kFloat32, other_sums_);
    for (int row = 0; row < work_.rows; ++row) {
      for (int64_t i = 0; i < outputs_; ++i) {
        float& sum = sums_[row][i];
        if (!input_.Trusts(row, sum)) sum = other_sums_[row][i];
      }
    }
  }

  void SumTransposed() {
    std::fill_n(sums_.data, work_.rows * sums_.stride, 0);
    const cpu::RowListLoop loop = FindTransposedLoop(work_.dtype);
    const Tile weight = weight_.Transposed();
    const Tile stage = Tile::Dense(buffers_.stage, work_.dtype, kWholeFloats);
    const int64_t whole = outputs_ / kWholeFloats * kWholeFloats;
    for (int64_t i = 0; i < work_.inputs; i += kTransposedBlockInputs) {
      const int count = static_cast<int>(
          std::min<int64_t>(kTransposedBlockInputs, work_.inputs - i));
      const auto add = [&](const Tile& block, int64_t first, int64_t outputs) {
        const std::byte* rows[kTransposedBlockInputs];
        for (int j = 0; j < count; ++j) rows[j] = block.At(j, 0).data;
        loop(input_.From(i, Arithmetic::kFloat32), work_.rows,
             {rows, count, outputs, count * block.row_stride},
             sums_.From(0, first));
      };
      add(weight.At(i, 0), 0, whole);
      if (whole == outputs_) continue;
      cpu::CopyAndPadRows(weight.At(i, whole), stage,
                          {count, outputs_ - whole});
      add(stage, whole, kWholeFloats);
    }
  }

  const Work& work_;
  const Product& product_;
  const Input& input_;
  const int64_t first_;
  const int64_t outputs_;
  Buffers& buffers_;
  const Tile weight_;  // From the panel's first output on.
  const FloatRows sums_;
  const FloatRows other_sums_;
};

}  // namespace

absl::Status RunOnCpu(const Stream& stream, const Work& work) {
  Input input(stream);
  GEMOPS_RETURN_IF_ERROR(input.Prepare(work));

  // The products' outputs are numbered through, and shared out in units.
  const absl::Span<const Product> products(work.products, work.count);
  const bool has_transposed = std::ranges::any_of(
      products, [&](const Product& each) { return IsTransposed(work, each); });
  const int64_t unit = has_transposed ? kWholeFloats : kDotsInTile;
  int64_t outputs = 0;
  for (const Product& each : products) outputs += PadTo(each.outputs, unit);

  const auto run = [&](int64_t first_unit, int64_t end_unit) {
    const cpu::Borrowed<Buffers> buffers;
    int64_t origin = 0;
    for (const Product& product : products) {
      const int64_t capacity = Panel::Capacity(work, product);
      const int64_t end = std::min(end_unit * unit - origin, product.outputs);
      for (int64_t first = std::max<int64_t>(first_unit * unit - origin, 0);
           first < end; first += capacity) {
        Panel(work, product, input, first, std::min(capacity, end - first),
              *buffers)
            .Run();
      }
      origin += PadTo(product.outputs, unit);
    }
  };
  // A quantized weight takes about as long as a half does, and four more rows
  // as long again.
  const double bytes = static_cast<double>(outputs) *
                       static_cast<double>(work.inputs * SizeOf(work.dtype)) *
                       (1 + work.rows / 4.0);
  cpu::ParallelForBytes(stream.executor(), outputs / unit, kEagerness * bytes,
                        run);
  return absl::OkStatus();
}

}  // namespace gemops::matvec
