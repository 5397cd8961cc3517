#include "tests/product/calls.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <tuple>
#include <vector>

#include "gemops/product/attention.h"
#include "gemops/product/linear.h"
#include "tests/reference/product.h"
#include "tests/support/fakes.h"

namespace gemops::test {
namespace {

std::vector<Array> With(std::vector<Array> inputs,
                        const std::optional<Array>& last) {
  if (last) inputs.push_back(*last);
  return inputs;
}

}  // namespace

std::optional<View> IfGiven(Views in, size_t index) {
  return index < in.size() ? std::optional(in[index]) : std::nullopt;
}

Call LinearOf(const Array& input, const Array& weight,
              const std::optional<Array>& bias) {
  return CallOfForms(
      "linear", With({input, weight}, bias), Linear, LinearInto,
      [](Views in) { return std::tuple(in[0], in[1], IfGiven(in, 2)); },
      [](const View& x, const View& w, const std::optional<View>& b) {
        return reference::Linear(x, reference::Same(w), b);
      });
}

Call QuantizedLinearOf(const Array& input, const Array& codes,
                       const Array& scales, const Coding& coding,
                       const std::optional<Array>& bias) {
  Call call = CallOfForms(
      "quantized_linear", With({input, codes, scales}, bias), QuantizedLinear,
      QuantizedLinearInto,
      [=](Views in) {
        return std::tuple(in[0], in[1], in[2], IfGiven(in, 3),
                          coding.zero_point, coding.packing);
      },
      [](const View& x, const View& c, const View& s,
         const std::optional<View>& b, std::optional<int64_t> zero_point,
         std::optional<std::string_view> packing) {
        return reference::Linear(
            x,
            reference::Dequantized(c, s, x.dtype(), zero_point.value_or(0),
                                   packing),
            b);
      });
  call.arguments = absl::StrCat("zero point ", coding.zero_point.value_or(0),
                                ", packing ", coding.packing.value_or("none"));
  return call;
}

Call AttentionOf(const Array& query, const Array& keys, const Array& values,
                 const std::optional<Array>& mask, bool is_causal,
                 std::optional<double> scale) {
  Call call = CallOfForms(
      "attention", With({query, keys, values}, mask), Attention, AttentionInto,
      [=](Views in) {
        return std::tuple(in[0], in[1], in[2], IfGiven(in, 3), is_causal,
                          scale);
      },
      reference::Attention);
  call.arguments = is_causal ? "causal" : "";
  return call;
}

Array Rearranged(const Array& array, Arrangement arrangement) {
  const Array copy(array.dtype(), Arrange(array.sizes(), arrangement));
  std::vector<const uint8_t*> elements;
  array.ForEachElement([&](const uint8_t* from) { elements.push_back(from); });
  size_t i = 0;
  copy.ForEachElement([&](uint8_t* to) {
    std::memcpy(to, elements[i++], SizeOf(array.dtype()));
  });
  return copy;
}

Array Narrowed(const Array& array, int dim, int64_t start, int64_t size) {
  const DimSpan strides = array.view().strides();
  const auto* const origin =
      static_cast<const uint8_t*>(array.Alias({{}, {}}).view().data());
  Layout layout = {Dims(array.sizes().begin(), array.sizes().end()),
                   Dims(strides.begin(), strides.end()),
                   (static_cast<const uint8_t*>(array.view().data()) - origin) /
                       SizeOf(array.dtype())};
  layout.sizes[dim] = size;
  layout.offset += start * strides[dim];
  return array.Alias(layout);
}

Array ProductTest::Noise(DType dtype, DimSpan sizes, Arrangement arrangement,
                         double greatest) {
  // Large arrays repeat a prime number of values, which is faster.
  constexpr int64_t kPeriod = 10007;
  const Array array(dtype, Arrange(sizes, arrangement));
  const int size = SizeOf(dtype);
  const int64_t period = std::min(CountOf(sizes), kPeriod);
  std::vector<uint8_t> pool(period * size);
  for (int64_t i = 0; i < period; ++i) {
    const double unit = static_cast<double>(random_.Bits()) * 0x1p-63 - 1;
    reference::Store(unit * greatest, dtype, pool.data(), i);
  }
  const uint8_t* const values = pool.data();
  int64_t i = 0;
  array.ForEachElement([&](uint8_t* element) {
    std::memcpy(element, values + i++ % kPeriod * size, size);
  });
  return array;
}

Array ProductTest::ResultOf(const Call& call, const Stream& stream) {
  SCOPED_TRACE(call.ToString());
  const StagedCall staged(stream, call, call.BlankOutputs());
  EXPECT_OK(staged.Into(stream));
  EXPECT_OK(staged.VerifyGaps());
  return staged.Download()[0];
}

void ProductTest::ExpectSampleMatch(const Call& call, int64_t samples) const {
  if (HasFailure()) return;
  EXPECT_OK(
      reference::CheckSample(call.Expect()[0], ResultOf(call).view(), samples))
      << call.ToString();
}

void ProductTest::ExpectReproducible(const Call& call) const {
  SCOPED_TRACE(call.ToString());
  const Array first = ResultOf(call);
  for (const int threads : {1, 3, 16}) {
    SplittingExecutor executor(threads, /*is_static=*/threads != 3);
    ExpectSameBits(first, ResultOf(call, NewStream({.executor = &executor})));
    EXPECT_TRUE(executor.used() || !on_cpu());
  }
}

void ProductTest::ExpectSameBits(const Array& expected, const Array& actual) {
  EXPECT_OK(reference::Check(reference::Same(expected.view()), actual.view()));
}

}  // namespace gemops::test
