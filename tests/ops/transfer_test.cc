#include "gemops/ops/transfer.h"

#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "tests/reference/reference.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class TransferTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(TransferTest);

// Copies `source`, which stays on the host, into an output on the device.
Call UploadOf(const Array& source) {
  return {
      .op = "transfer",
      .arguments = source.ToString(),
      .inputs = {},
      .allocate =
          [=](const Stream& stream, Views) {
            return AsTensors(ToDevice(stream, source.view()));
          },
      .into =
          [=](const Stream& stream, Views, Outputs out) {
            return TransferInto(stream, source.view(),
                                out[0].Resolve({}).value());
          },
      .reference =
          [=](Views, std::optional<DType>) {
            return Expectations{reference::Same(source.view())};
          },
  };
}

TEST_P(TransferTest, NewTensorsAreRowMajor) {
  const Array source = Iota(kInt32, Arrange({3, 4}, kTransposed));
  ExpectNewMatch(UploadOf(source), Dims{4, 1});

  const Tensor there = ToDevice(stream(), source.view()).value();
  const Tensor back = ToHost(stream(), there.Transpose(0, 1).value()).value();
  EXPECT_EQ(back.device(), Device::Cpu());
  EXPECT_EQ(Format(back.strides()), "[3, 1]");
  EXPECT_OK(reference::Check(
      reference::Same(source.view().Transpose(0, 1).value()), back));
}

TEST_P(TransferTest, AnyStridesBothWays) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Generator random(seed);
    const Dims sizes =
        random.Sizes(static_cast<int>(random.Between(0, 4)), 3000);
    const DType dtype = random.Pick(kAllDTypes);
    const Array source =
        random.Data(dtype, random.InputLayout(sizes), Mix::kOrdinary);
    ExpectMatch(UploadOf(source), {Blank(dtype, random.OutputLayout(sizes))});

    const Tensor buffer = ToDevice(stream(), source.bytes()).value();
    const Array back = Blank(dtype, random.OutputLayout(sizes));
    const Array expected = back.Clone();
    expected.Fill(
        [&](int64_t i) { return source.Get(reference::IndexAt(i, sizes)); });
    ASSERT_OK(TransferInto(stream(), source.ViewOver(buffer), back.view()));
    ASSERT_OK(CheckSameBytes(expected, back));
  }
}

TEST_P(TransferTest, RefusesMismatches) {
  const Tensor there = Tensor::Empty(stream(), kFloat32, {2, 3}).value();
  EXPECT_TRUE(Fails(TransferInto(stream(), Ones({3, 2}).view(), there),
                    kInvalidArgument, {"[2, 3]", "[3, 2]"}));
  EXPECT_TRUE(
      Fails(TransferInto(stream(), Full(kInt32, {2, 3}, 1).view(), there),
            kInvalidArgument, {"int32", "float32"}));
  EXPECT_TRUE(
      Fails(TransferInto(stream(), View(nullptr, kFloat32, {2, 3}), there),
            kInvalidArgument));
  EXPECT_TRUE(Fails(
      TransferInto(stream(), there, Array(kFloat32, {{2, 3}, {0, 1}}).view()),
      kInvalidArgument, {"overlap"}));
}

TEST_P(TransferTest, BlamesASourceOnTheWrongSide) {
  const float value = 1;
  const View here(&value, {1});
  const View there(&value, {1}, Device::Accelerator());
  const Phrases phrases = {"transfer: source is on device"};
  EXPECT_TRUE(Fails(ToDevice(stream(), there), kInvalidArgument, phrases));
  EXPECT_TRUE(Fails(ToHost(stream(), on_cpu() ? there : here), kInvalidArgument,
                    phrases));
}

TEST(HostTransferTest, RefusesOverlapAndOtherDevices) {
  float data[4] = {};
  const MutableView tail(data + 1, {3});
  EXPECT_TRUE(Fails(TransferInto(Stream(), View(data, {3}), tail),
                    kInvalidArgument, {"overlap"}));
  EXPECT_TRUE(Fails(ToHost(Stream(), View(data, {3}, Device::Accelerator())),
                    kInvalidArgument));
}

}  // namespace
}  // namespace gemops::test
