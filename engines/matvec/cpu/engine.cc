// Skinny products on the CPU. Threads share out the outputs, and each takes its
// own a panel at a time: it sums the panel in float32, adds the bias and
// rounds. The order of a sum depends only on the number of inputs and on the
// weight's format and layout.

#include "gemops/engines/matvec/engine.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/matvec/cpu/input.h"
#include "gemops/engines/matvec/cpu/kernels.h"
#include "gemops/engines/matvec/cpu/unpack.h"
#include "gemops/ops/cpu/dot.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/workspace.h"

namespace gemops::matvec {
namespace {

using cpu::FloatRows;
using cpu::kDotsInTile;
using cpu::kWholeFloats;
using cpu::PadTo;
using cpu::Tile;

// The most sums in a panel, over all rows.
constexpr int64_t kPanelSums = 4096;

// For a weight that is dense along its inputs: the most inputs in a block that
// is read where it lies, and in one that is first copied. Each block is summed
// on its own.
constexpr int64_t kBlockInputs = 16384;
constexpr int64_t kStagedInputs = 2048;

// The most scales in a block, over all its outputs.
constexpr int64_t kBlockScales = 8192;

// The inputs in a block of a weight that is dense along its outputs.
constexpr int kTransposedBlockInputs = 16;

// Products come one right after another, so the threads are awake, and a share
// of a quarter of the usual size is worth a thread's while.
constexpr double kEagerness = 4;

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

struct Buffers {
  alignas(cpu::kCacheLine) float sums[kPanelSums];
  float other_sums[kPanelSums];
  float scales[kBlockScales];
  // A tile of weights that the loops cannot read where it lies.
  float stage[kDotsInTile * kStagedInputs];
  float unpacked[kStagedInputs];
};

// Computes some consecutive outputs of one product.
class Panel {
 public:
  // The most outputs that a panel may have.
  static int64_t Capacity(const Work& work) {
    constexpr int64_t kMultiple = 4 * kWholeFloats;
    return kPanelSums / work.rows / kMultiple * kMultiple;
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
        scales_(TileOf(product.scales, work.format.scale_dtype).At(first, 0)),
        sums_{buffers.sums, PadTo(outputs, kWholeFloats)},
        other_sums_{buffers.other_sums, sums_.stride} {}

  void Run() {
    Clear(sums_);
    if (IsTransposed(work_, product_)) {
      AddTransposed();
    } else {
      Add({0, outputs_, input_.fastest(), sums_});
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
  // The panel's outputs [begin, end), and how to sum them.
  struct Strip {
    int64_t begin;
    int64_t end;
    Arithmetic arithmetic;
    FloatRows sums;  // The whole panel's.
  };

  // Adds all of a strip's terms to its sums.
  void Add(const Strip& strip) {
    const Format& format = work_.format;
    const bool has_odd_groups =
        format.group % kInputStep != 0 && format.group != work_.inputs;
    const int64_t whole =
        has_odd_groups ? 0 : work_.inputs / kInputStep * kInputStep;
    const int64_t most = weight_.HasDenseRows() ? kBlockInputs : kStagedInputs;
    for (int64_t input = 0; input < whole; input += most) {
      AddWholeSteps(strip, input, std::min(most, whole - input));
    }
    for (int64_t input = whole; input < work_.inputs; input += kStagedInputs) {
      AddUnpacked(strip, input, std::min(kStagedInputs, work_.inputs - input));
    }
  }

  // Adds the terms of `inputs` inputs, which the loops take as they are stored.
  void AddWholeSteps(const Strip& strip, int64_t input, int64_t inputs) {
    const Format& format = work_.format;
    const DotLoop loop = FindDotLoop(work_.dtype, format, strip.arithmetic);
    const int64_t columns = inputs / WeightsPerElement(format);
    Block block = {.weight = {}, .outputs = 0, .inputs = inputs};
    int64_t most = strip.end - strip.begin;
    int64_t group = 0;
    if (format.is_quantized()) {
      group = input / format.group;
      block.first_group = (group + 1) * format.group - input;
      block.scales = {buffers_.scales,
                      cpu::CeilDiv(input + inputs, format.group) - group};
      most = kBlockScales / block.scales.stride / kDotsInTile * kDotsInTile;
    }
    if (!weight_.HasDenseRows()) most = kDotsInTile;

    for (int64_t output = strip.begin; output < strip.end; output += most) {
      block.outputs = std::min(most, strip.end - output);
      Tile weight = weight_.At(output, input / WeightsPerElement(format));
      if (!weight.HasDenseRows()) {
        const Tile stage = Tile::Dense(buffers_.stage, format.dtype, columns);
        cpu::CopyTile(weight, stage, {block.outputs, columns});
        weight = stage;
      }
      block.weight = MatrixOf(weight);
      if (format.is_quantized()) {
        cpu::CopyRows(scales_.At(output, group), block.scales.AsTile(),
                      {block.outputs, block.scales.stride});
      }
      loop(format, input_.From(input, strip.arithmetic), work_.rows, block,
           strip.sums.From(0, output));
    }
  }

  // The same for inputs that do not come in whole steps. Their weights are
  // first unpacked and padded, a tile at a time.
  void AddUnpacked(const Strip& strip, int64_t input, int64_t inputs) {
    const Format plain = {work_.dtype};
    const DotLoop loop = FindDotLoop(work_.dtype, plain, strip.arithmetic);
    const int64_t padded = PadTo(inputs, kInputStep);
    const Tile stage = Tile::Dense(buffers_.stage, work_.dtype, padded);
    for (int64_t output = strip.begin; output < strip.end;
         output += kDotsInTile) {
      const int64_t count = std::min<int64_t>(kDotsInTile, strip.end - output);
      for (int64_t i = 0; i < count; ++i) {
        cpu::CopyAndPadRows(work_.format.is_quantized()
                                ? Unpacked(output + i, input, inputs)
                                : weight_.At(output + i, input),
                            stage.At(i, 0), {1, inputs});
      }
      loop(plain, input_.From(input, strip.arithmetic), work_.rows,
           {MatrixOf(stage), count, padded}, strip.sums.From(0, output));
    }
  }

  Tile Unpacked(int64_t output, int64_t input, int64_t inputs) {
    Unpack(work_.format, product_, first_ + output, input,
           {buffers_.unpacked, static_cast<size_t>(inputs)});
    return Tile::Dense(buffers_.unpacked, DType::kFloat32, inputs);
  }

  // Replaces the sums that the flushing of denormals may have changed, and no
  // others, so that no result depends on its neighbours.
  void RedoUntrustedSums() {
    if (AreTrusted(0, outputs_)) return;
    Clear(other_sums_);
    for (int64_t begin = 0; begin < outputs_; begin += kDotsInTile) {
      const int64_t end = std::min(begin + kDotsInTile, outputs_);
      if (AreTrusted(begin, end)) continue;
      Add({begin, end, Arithmetic::kFloat32, other_sums_});
      for (int row = 0; row < work_.rows; ++row) {
        for (int64_t i = begin; i < end; ++i) {
          float& sum = sums_[row][i];
          if (!input_.Trusts(row, sum)) sum = other_sums_[row][i];
        }
      }
    }
  }

  bool AreTrusted(int64_t begin, int64_t end) const {
    int untrusted = 0;
    for (int row = 0; row < work_.rows; ++row) {
      for (int64_t i = begin; i < end; ++i) {
        untrusted += !input_.Trusts(row, sums_[row][i]);
      }
    }
    return untrusted == 0;
  }

  void AddTransposed() {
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

  void Clear(FloatRows sums) const {
    std::fill_n(sums.data, work_.rows * sums.stride, 0);
  }

  const Work& work_;
  const Product& product_;
  const Input& input_;
  const int64_t first_;
  const int64_t outputs_;
  Buffers& buffers_;
  // These two start at the panel's first output.
  const Tile weight_;
  const Tile scales_;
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
    const int64_t capacity = Panel::Capacity(work);
    int64_t origin = 0;
    for (const Product& product : products) {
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
