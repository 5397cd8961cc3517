#include "gemops/product/linear.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gemops/engines/matvec/engine.h"
#include "gemops/table/table.h"
#include "tests/product/calls.h"
#include "tests/reference/by_row.h"
#include "tests/reference/product.h"

namespace gemops::test {
namespace {

constexpr Arrangement kBothOrders[] = {kRowMajor, kTransposed};

constexpr Coding kCodings[] = {{kInt8},
                               {kUInt8},
                               {kUInt8, 131},
                               {kFloat8E4M3FN},
                               {kFloat8E5M2},
                               {kInt8, std::nullopt, "low_first"},
                               {kInt8, std::nullopt, "high_first"},
                               {kUInt8, 8, "low_first"},
                               {kUInt8, 3, "high_first"}};

// A call of a row of the op table, with these tensors as its first arguments.
Call RowOf(std::string_view name, const std::vector<Array>& tensors) {
  const Op* const op = FindOp(name);
  const auto arguments = [=](Views in) {
    std::vector<Argument> all(op->parameter_count);
    for (size_t i = 0; i < in.size(); ++i) all[i] = Operand(in[i]);
    return all;
  };
  Call call;
  call.op = std::string(name);
  call.inputs = tensors;
  call.into = [=](const Stream& stream, Views in, Outputs out) {
    return op->run(stream, arguments(in).data(), out.data());
  };
  call.reference = [=](Views in, std::optional<DType>) {
    return reference::ExpectedOf(*op, arguments(in).data());
  };
  return call;
}

class LinearTest : public ProductTest {
 protected:
  // With noise for the input, the weight and the bias.
  Call Product(DType dtype, int64_t rows, int64_t outputs, int64_t inputs,
               Arrangement weight = kRowMajor) {
    return LinearOf(Noise(dtype, {rows, inputs}),
                    Noise(dtype, {outputs, inputs}, weight),
                    Noise(dtype, {outputs}));
  }

  // Any finite codes. Clearing a bit of its exponent keeps a float small.
  Array Codes(const Coding& coding, int64_t outputs, int64_t inputs,
              Arrangement arrangement = kRowMajor) {
    const Array codes(
        coding.dtype,
        Arrange({outputs, coding.packing ? inputs / 2 : inputs}, arrangement));
    const bool are_ints = coding.dtype == kInt8 || coding.dtype == kUInt8;
    codes.ForEachElement([&](uint8_t* code) {
      *code = static_cast<uint8_t>(random_.Bits() & (are_ints ? 0xFF : 0xDF));
    });
    return codes;
  }

  Call Quantized(DType dtype, const Coding& coding, int64_t rows,
                 int64_t outputs, int64_t inputs, int64_t group,
                 Arrangement arrangement = kRowMajor) {
    const Array scales = Noise(random_.OneIn(2) ? dtype : kFloat32,
                               {outputs, inputs / group}, arrangement, 0.02);
    return QuantizedLinearOf(Noise(dtype, {rows, inputs}),
                             Codes(coding, outputs, inputs, arrangement),
                             scales, coding, Noise(dtype, {outputs}));
  }

  // Checks each weight of a quantized product with no bias, by giving `call`
  // inputs whose rows each pick one. Their 3 shows one that was not rounded.
  void AssertExactWeights(Call call, DType dtype, const Coding& coding,
                          int64_t outputs, int64_t inputs) {
    const reference::Expected weights = reference::Dequantized(
        call.inputs[1].view(), call.inputs[2].view(), dtype,
        coding.zero_point.value_or(0), coding.packing);
    for (int64_t first = 0; first < inputs; first += 16) {
      call.inputs[0] = Full(dtype, {16, inputs}, 0);
      for (int64_t i = 0; i < 16; ++i) call.inputs[0].Set({i, first + i}, 3);
      const auto at = [&](DimSpan index) {
        const Number weight = weights.at({index[1], first + index[0]}).value;
        return reference::Element{
            reference::Convert(3 * weight.as<double>(), dtype), 0};
      };
      ASSERT_OK(
          reference::Check({dtype, {16, outputs}, at}, ResultOf(call).view()))
          << call.ToString();
    }
  }

  // Any run of the call's 16 rows gives the bits that it has among them all.
  void ExpectIndependentRows(const Call& call) {
    const Array all = ResultOf(call);
    for (const int64_t rows : {1, 2, 3, 5, 8, 9, 15}) {
      const int64_t first = random_.Between(0, 16 - rows);
      Call part = call;
      part.inputs[0] = Narrowed(call.inputs[0], 0, first, rows);
      SCOPED_TRACE(part.ToString());
      ExpectSameBits(Narrowed(all, 0, first, rows), ResultOf(part));
    }
  }
};
GEMOPS_ON_ALL_BACKENDS(LinearTest);

TEST_P(LinearTest, Example) {
  for (const DType dtype : kModelFloats) {
    const Array weight = Values(dtype, {2, 3}, {1, 2, 3, -4, 5, 6});
    ExpectResult(
        LinearOf(Vector(dtype, {1, 10, -2}), weight, Vector(dtype, {0.5, 100})),
        Vector(dtype, {15.5, 134}));
  }
}

TEST_P(LinearTest, EveryCountOfRows) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      for (int64_t rows = 1; rows <= 16; ++rows) {
        ExpectMatch(Product(dtype, rows, 72, 96, order));
        ExpectMatch(Product(dtype, rows, 19, 45, order));
      }
    }
  }
}

TEST_P(LinearTest, TailsInBothDims) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      for (const int64_t inputs : {1, 2, 7, 8, 31, 32, 33, 64, 200, 257}) {
        for (const int64_t outputs : {1, 3, 4, 15, 16, 17, 65, 136}) {
          ExpectMatch(
              Product(dtype, random_.Between(1, 3), outputs, inputs, order));
        }
      }
    }
  }
}

TEST_P(LinearTest, LongRowsAndManyOutputs) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      for (const int64_t rows : {1, 16}) {
        ExpectSampleMatch(Product(dtype, rows, 40, 8192 + 32, order), 40);
        ExpectSampleMatch(Product(dtype, rows, 21, 4096 + 5, order), 40);
        ExpectSampleMatch(Product(dtype, rows, 6, 16384 + 72, order), 6);
        ExpectSampleMatch(Product(dtype, rows, 5000, 72, order), 5000);
      }
    }
  }
}

TEST_P(LinearTest, LargeInBothDims) {
  if (on_cpu() && GetParam().name != AllBackends()[0].name) {
    GTEST_SKIP() << "one SIMD target will do";
  }
  const Array weight = Noise(kBFloat16, {5000, 8192 + 32});
  const Array transposed = weight.Alias({{8192 + 32, 5000}, {1, 8192 + 32}});
  for (const Array& each : {weight, transposed}) {
    for (const int64_t rows : {1, 11}) {
      ExpectSampleMatch(
          LinearOf(Noise(kBFloat16, {rows, each.sizes()[1]}), each), 300);
    }
  }
}

TEST_P(LinearTest, AnyLayouts) {
  for (int i = 0; i < 150; ++i) {
    const DType dtype = random_.Pick(kModelFloats);
    const auto any = [&] { return random_.Pick(kAllArrangements); };
    const int64_t inputs = i % 2 == 0 ? 64 : random_.Between(1, 100);
    const int64_t outputs = i % 3 == 0 ? 32 : random_.Between(1, 40);
    ExpectMatch(
        LinearOf(Noise(dtype, {2, random_.Between(1, 4), inputs}, any()),
                 Noise(dtype, {outputs, inputs}, any()),
                 Noise(dtype, {outputs}, any())),
        any());
  }
}

TEST_P(LinearTest, ExpandedOperands) {
  for (const DType dtype : kModelFloats) {
    const Array numbers = Noise(dtype, {64});
    for (const Dims& strides : {Dims{0, 1}, Dims{1, 0}, Dims{0, 0}}) {
      ExpectMatch(LinearOf(numbers.Alias({{3, 64}, strides}),
                           numbers.Alias({{20, 64}, strides})));
    }
  }
}

TEST_P(LinearTest, BiasBroadcasts) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      const Array input = Noise(dtype, {5, 64});
      const Array weight = Noise(dtype, {72, 64}, order);
      ExpectNewMatch(LinearOf(input, weight), Dims{72, 1});
      for (const Dims& sizes : {Dims{}, Dims{72}, Dims{5, 1}, Dims{5, 72}}) {
        ExpectMatch(LinearOf(input, weight, Noise(dtype, sizes)));
      }
    }
  }
}

TEST_P(LinearTest, PyTorchsSpellingsWithEitherSideSkinny) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement first : kBothOrders) {
      for (const Arrangement second : kBothOrders) {
        for (const auto& [rows, columns] : {std::pair(3, 40), {40, 3}}) {
          const Array a = Noise(dtype, {rows, 64}, first);
          const Array b = Noise(dtype, {64, columns}, second);
          ExpectMatch(RowOf("mm", {a, b}));
          ExpectMatch(RowOf("addmm", {Noise(dtype, {columns}), a, b}));
          ExpectMatch(RowOf("addmm", {Noise(dtype, {rows, 1}), a, b}), second);
          ExpectMatch(RowOf("mv", {a, Noise(dtype, {64})}));
        }
      }
    }
  }
  const Call square = RowOf("mm", {Ones({17, 17}), Ones({17, 17})});
  EXPECT_TRUE(
      Fails(StagedCall(stream(), square, square.BlankOutputs()).Into(stream()),
            kUnimplemented, {"17 rows"}));
}

TEST_P(LinearTest, RoundsOnceAfterTheBias) {
  // Neither half holds 4097.
  for (const DType dtype : kHalves) {
    ExpectResult(LinearOf(Vector(dtype, {4096, 1}), Full(dtype, {1, 2}, 1),
                          Vector(dtype, {-4096})),
                 Vector(dtype, {1}));
  }
}

TEST_P(LinearTest, EmptySizes) {
  for (const DType dtype : kModelFloats) {
    ExpectNewMatch(Product(dtype, 0, 5, 8));
    ExpectNewMatch(Product(dtype, 3, 0, 8));
    ExpectNewMatch(Product(dtype, 3, 5, 0));
    ExpectResult(LinearOf(Noise(dtype, {2, 0}), Noise(dtype, {3, 0})),
                 Full(dtype, {2, 3}, 0));
  }
}

TEST_P(LinearTest, InfinitiesAndNaNsStayInTheirRowsAndOutputs) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      for (const int64_t inputs : {64, 70}) {
        const Call call = Product(dtype, 6, 24, inputs, order);
        call.inputs[0].Set({1, 3}, kNaN);
        call.inputs[0].Set({4, inputs - 1}, kInf);
        call.inputs[1].Set({7, 0}, -kInf);
        call.inputs[1].Set({23, inputs - 1}, kNaN);
        ExpectMatch(call);
      }
    }
  }
}

TEST_P(LinearTest, DenormalsCount) {
  for (const DType dtype : kModelFloats) {
    const reference::FloatFormat format = reference::FormatOf(dtype);
    const double tiny = std::ldexp(1, format.min_exponent() - 2);
    const double huge = std::ldexp(1, format.max_exponent - 4);
    for (const Arrangement order : kBothOrders) {
      const auto expect = [&](double input, double weight) {
        ExpectResult(LinearOf(Full(dtype, {2, 64}, input),
                              Rearranged(Full(dtype, {8, 64}, weight), order)),
                     Full(dtype, {2, 8}, 64 * input * weight));
      };
      expect(tiny, huge);
      expect(huge, tiny);
      expect(4 * tiny, 0.25);  // Each product is a denormal.
    }
    // So is each of these weights.
    ExpectResult(
        QuantizedLinearOf(Full(dtype, {2, 64}, huge), Full(kInt8, {8, 64}, 1),
                          Full(kFloat32, {8}, tiny), {kInt8}),
        Full(dtype, {2, 8}, 64 * huge * tiny));
  }
}

TEST_P(LinearTest, AFewTinyOrZeroOutputsAmongOrdinaryOnes) {
  const Array weight = Noise(kBFloat16, {300, 96});
  Narrowed(weight, 0, 50, 3).Fill([](int64_t) { return 0; });
  for (const int64_t output : {0, 133, 299}) {
    Narrowed(weight, 0, output, 1).Fill([](int64_t) { return 0x1p-128; });
  }
  ExpectMatch(LinearOf(Noise(kBFloat16, {3, 96}, kRowMajor, 1000), weight));
}

TEST_P(LinearTest, ARowsBitsDoNotDependOnTheOthers) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      for (const int64_t inputs : {333, 2048 + 64}) {
        const Call call = Product(dtype, 16, 200, inputs, order);
        // These two rows take another path on some CPUs.
        call.inputs[0].Set({2, 5}, reference::FormatOf(dtype).denorm_min());
        call.inputs[0].Set({11, 5}, kNaN);
        ExpectIndependentRows(call);
      }
    }
    for (const Coding& coding : kCodings) {
      ExpectIndependentRows(Quantized(dtype, coding, 16, 50, 512, 64));
    }
  }
}

TEST_P(LinearTest, BitsDoNotDependOnThreads) {
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      ExpectReproducible(Product(dtype, 3, 333, 1000, order));
    }
    ExpectReproducible(Quantized(dtype, kCodings[7], 1, 333, 1024, 32));
  }
}

TEST_P(LinearTest, BitsDoNotDependOnAlignmentOnTheCpu) {
  if (!on_cpu()) GTEST_SKIP() << "a GPU picks its kernel by alignment";
  for (const DType dtype : kModelFloats) {
    for (Arrangement order : kBothOrders) {
      Call call = Product(dtype, 2, 100, 700, order);
      const Array aligned = ResultOf(call);
      order.offset = order.padding = 1;
      call.inputs[0] = Rearranged(call.inputs[0], kMisaligned);
      call.inputs[1] = Rearranged(call.inputs[1], order);
      ExpectSameBits(aligned, ResultOf(call));
    }
  }
}

TEST_P(LinearTest, ProductsInOneLaunchHaveTheBitsOfSeparateOnes) {
  if (!on_cpu() && VendorName() != "cuda") {
    GTEST_SKIP() << "another vendor takes only whole ops";
  }
  constexpr int64_t kInputs = 512;
  const auto matrix = [](const View& view) {
    const int64_t size = SizeOf(view.dtype());
    return matvec::Matrix<const std::byte>{
        static_cast<const std::byte*>(view.data()), view.strides()[0] * size,
        view.strides()[1] * size};
  };
  for (const DType dtype : kModelFloats) {
    for (const Arrangement order : kBothOrders) {
      Call call;
      call.inputs = {Noise(dtype, {3, kInputs})};
      std::vector<Array> outputs;
      for (const int64_t count : {200, 8, 72, 136}) {
        call.inputs.push_back(Noise(dtype, {count, kInputs}, order));
        outputs.push_back(Blank(dtype, Arrange({3, count})));
      }
      const StagedCall staged(stream(), call, outputs);
      matvec::Work work = {
          dtype, {dtype}, 3, 4, kInputs, matrix(staged.inputs()[0]), {}};
      for (int i = 0; i < work.count; ++i) {
        const auto [data, row_stride, stride] = matrix(staged.outputs()[i]);
        work.products[i] = {outputs[i].sizes()[1],
                            matrix(staged.inputs()[i + 1]),
                            {},
                            {},
                            {const_cast<std::byte*>(data), row_stride, stride}};
      }
      ASSERT_OK(matvec::Run(stream(), work));
      EXPECT_OK(staged.VerifyGaps());
      const std::vector<Array> results = staged.Download();
      for (int i = 0; i < work.count; ++i) {
        ExpectSameBits(ResultOf(LinearOf(call.inputs[0], call.inputs[i + 1])),
                       results[i]);
      }
    }
  }
}

TEST_P(LinearTest, QuantizedExample) {
  const Array input = Vector(kFloat32, {1, 10, 100, 1000});
  const Array codes = Values(kUInt8, {1, 2}, {0x9A, 0x7C});
  const Array scales = Values(kFloat32, {1, 2}, {1, 0.5});
  ExpectResult(
      QuantizedLinearOf(input, codes, scales, {kUInt8, 8, "low_first"}),
      Vector(kFloat32, {2 + 10 + 200 - 500}));
  ExpectResult(
      QuantizedLinearOf(input, codes, scales, {kUInt8, 8, "high_first"}),
      Vector(kFloat32, {1 + 20 - 50 + 2000}));
}

TEST_P(LinearTest, EachWeightIsExactlyItsCodeScaledAndRounded) {
  for (const DType dtype : kModelFloats) {
    for (const Coding& coding : kCodings) {
      for (const int64_t group : {32, 4}) {
        Call call = Quantized(dtype, coding, 16, 24, 64, group);
        call.inputs.pop_back();
        AssertExactWeights(call, dtype, coding, 24, 64);
      }
    }
  }
}

// Each row picks one weight from another stretch of the inputs, whose scales
// are of another magnitude.
TEST_P(LinearTest, ScalesOfAnyMagnitude) {
  constexpr int64_t kInputs = 4 * 4096;
  for (const Coding& coding : kCodings) {
    for (const int exponent : {-124, -101, -99, 2, 3, 100}) {
      const Array input = Full(kBFloat16, {4, kInputs}, 0);
      const Array codes = Codes(coding, 16, kInputs);
      const Array scales = Full(kBFloat16, {16, 4}, -0.0123);
      for (int64_t i = 0; i < 4; ++i) input.Set({i, 4097 * i}, 3);
      for (int64_t i = 0; i < 16; ++i) {
        scales.Set({i, 1}, std::ldexp(1 + i / 17.0, exponent));
      }
      const reference::Expected weights =
          reference::Dequantized(codes.view(), scales.view(), kBFloat16,
                                 coding.zero_point.value_or(0), coding.packing);
      const auto at = [&](DimSpan index) {
        const Number weight = weights.at({index[1], 4097 * index[0]}).value;
        return reference::Element{
            reference::Convert(3 * weight.as<double>(), kBFloat16), 0};
      };
      const Call call = QuantizedLinearOf(input, codes, scales, coding);
      ASSERT_OK(
          reference::Check({kBFloat16, {4, 16}, at}, ResultOf(call).view()))
          << call.ToString() << " " << exponent;
    }
  }
}

// Each output has a scale with another mantissa, and each input another code.
TEST_P(LinearTest, EveryIntegerCodeTimesEveryBFloat16Mantissa) {
  constexpr int64_t kMantissas = 128;
  for (const Coding& coding : kCodings) {
    if (coding.dtype != kInt8 && coding.dtype != kUInt8) continue;
    const int64_t inputs = coding.packing ? 32 : 256;
    const int64_t columns = coding.packing ? 16 : 256;
    const Array codes(coding.dtype, Arrange({kMantissas, columns}));
    int64_t count = 0;
    codes.ForEachElement([&](uint8_t* code) {
      // Both halves of a packed byte get the same code.
      *code = static_cast<uint8_t>(count++ % columns * (255 / (columns - 1)));
    });
    for (const int exponent : {-130, -126, -7, 99, 115}) {
      const Array scales = Full(kBFloat16, {kMantissas, 1}, 0);
      for (int64_t i = 0; i < kMantissas; ++i) {
        scales.Set({i, 0}, std::ldexp(kMantissas + i, exponent - 7));
      }
      SCOPED_TRACE(exponent);
      const Array input = Full(kBFloat16, {16, inputs}, 0);
      AssertExactWeights(QuantizedLinearOf(input, codes, scales, coding),
                         kBFloat16, coding, kMantissas, inputs);
    }
  }
}

TEST_P(LinearTest, EveryByteAsACode) {
  for (const DType dtype : kModelFloats) {
    for (const Coding& coding : kCodings) {
      for (const int64_t columns : {64, 3}) {
        const Array codes(coding.dtype, Arrange({256, columns}));
        int64_t i = 0;
        codes.ForEachElement([&](uint8_t* code) {
          *code = static_cast<uint8_t>(i++ / columns);
        });
        ExpectMatch(QuantizedLinearOf(
            Full(dtype, {coding.packing ? 2 * columns : columns}, 0x1p-6),
            codes, Full(kFloat32, {256}, 0.7), coding));
      }
    }
  }
}

TEST_P(LinearTest, QuantizedWithEveryCountOfRows) {
  for (const DType dtype : kModelFloats) {
    for (const Coding& coding : kCodings) {
      for (int64_t rows = 1; rows <= 16; ++rows) {
        ExpectMatch(Quantized(dtype, coding, rows, 7, 128, 32 << rows % 3));
      }
    }
  }
}

TEST_P(LinearTest, QuantizedWithAnyGroups) {
  struct Sizes {
    int64_t inputs;
    int64_t group;
  };
  constexpr Sizes kSizes[] = {
      {2, 1},     {30, 5},      {70, 70},    {96, 16},      {576, 576},
      {576, 64},  {2304, 96},   {4352, 128}, {2100, 3},     {4102, 4102},
      {8224, 32}, {6144, 3072}, {16512, 96}, {16390, 16390}};
  for (const DType dtype : kModelFloats) {
    for (const Coding& coding : kCodings) {
      for (const auto [inputs, group] : kSizes) {
        ExpectSampleMatch(Quantized(dtype, coding, random_.Between(1, 5),
                                    inputs < 1000 ? 70 : 5, inputs, group),
                          inputs < 1000 ? 40 : 4);
      }
    }
    ExpectSampleMatch(Quantized(dtype, kCodings[7], 2, 5000, 64, 32), 2000);
    ExpectSampleMatch(Quantized(dtype, kCodings[0], 1, 700, 2048, 32), 100);
  }
}

TEST_P(LinearTest, QuantizedInAnyLayout) {
  for (const Coding& coding : kCodings) {
    for (const Arrangement arrangement : kAllArrangements) {
      const DType dtype = random_.Pick(kModelFloats);
      ExpectMatch(Quantized(dtype, coding, 2, 10, 128, 32, arrangement));
      ExpectMatch(Quantized(dtype, coding, 2, 10, 38, 38, arrangement));
      ExpectMatch(Quantized(dtype, coding, 1, 5, 2304, 96, arrangement));
    }
  }
}

TEST_P(LinearTest, Errors) {
  const Array input = Ones({2, 8});
  const Array weight = Ones({4, 8});
  ExpectError(LinearOf(Ones({17, 8}), weight), kUnimplemented, {"17 rows"});
  ExpectError(LinearOf(Ones({}), weight), kInvalidArgument, {"input"});
  ExpectError(LinearOf(input, Ones({4, 7})), kInvalidArgument,
              {"weight", "[outputs, 8]"});
  ExpectError(LinearOf(input, Ones({8})), kInvalidArgument, {"weight"});
  ExpectError(LinearOf(input, Full(kFloat16, {4, 8}, 1)), kInvalidArgument,
              {"weight", "float16"});
  ExpectError(LinearOf(input, weight, Ones({3})), kInvalidArgument, {"bias"});
  ExpectError(LinearOf(Full(kInt32, {8}, 1), Full(kInt32, {4, 8}, 1)),
              kUnimplemented, {"int32"});
  ExpectRefused(LinearOf(input, weight), {weight.Alias(Arrange({2, 4}))},
                {"overlap", "weight"});
  ExpectRefused(LinearOf(input, weight), {Blank(kFloat16, Arrange({2, 4}))},
                {"out", "float16"});
}

TEST_P(LinearTest, QuantizedErrors) {
  const Array input = Ones({2, 8});
  const Array codes = Full(kUInt8, {4, 8}, 1);
  const Array packed = Full(kUInt8, {4, 4}, 1);
  const Array scales = Ones({4});
  const auto expect = [&](const Array& c, const Array& s, const Coding& coding,
                          const Phrases& phrases) {
    ExpectError(QuantizedLinearOf(input, c, s, coding), kInvalidArgument,
                phrases);
  };
  expect(Ones({4, 8}), scales, {kFloat32}, {"codes", "float32"});
  expect(packed, scales, {kUInt8}, {"codes", "[outputs, 8]"});
  expect(codes, scales, {kUInt8, 0, "low_first"}, {"codes", "8 / 2"});
  expect(packed, scales, {kUInt8, 0, "low"}, {"packing", "'low'"});
  expect(packed, scales, {kUInt8, 16, "low_first"}, {"zero_point", "15"});
  expect(Full(kInt8, {4, 8}, 1), scales, {kInt8, 1}, {"zero_point"});
  expect(codes, Ones({3}), {kUInt8}, {"scales"});
  expect(codes, Ones({4, 3}), {kUInt8}, {"scales", "divisor of 8"});
  expect(codes, Full(kFloat16, {4}, 1), {kUInt8}, {"scales", "float16"});
}

}  // namespace
}  // namespace gemops::test
