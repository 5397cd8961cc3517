#include "gemops/ops/dlpack.h"

#include <cstdint>
#include <limits>
#include <tuple>

#include "tests/support/fakes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class DLPackTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(DLPackTest);

TEST_P(DLPackTest, AViewComesBackAsItWent) {
  const Tensor tensor = Tensor::Empty(stream(), kInt16, {4, 6}).value();
  const View view = tensor.Slice(1, 1, 6, 2)->Transpose(0, 1).value();
  const DLTensor exported = ToDLPack(view).value();
  const DLDeviceType accelerator = VendorName() == "cuda" ? kDLCUDA : kDLExtDev;
  EXPECT_EQ(exported.device.device_type, on_cpu() ? kDLCPU : accelerator);
  EXPECT_EQ(exported.data, tensor.data<int16_t>() + 1);
  EXPECT_EQ(DimSpan(exported.shape, exported.ndim), DimSpan({3, 4}));
  EXPECT_EQ(DimSpan(exported.strides, exported.ndim), DimSpan({2, 6}));

  const MutableView back = FromDLPack(exported).value();
  EXPECT_EQ(back.data(), view.data());
  EXPECT_EQ(back.device(), view.device());
  EXPECT_EQ(back.sizes(), view.sizes());
  EXPECT_EQ(back.strides(), view.strides());
}

class DLTensorTest : public testing::Test {
 protected:
  double data_[8] = {};
  int64_t shape_[2] = {2, 3};
  DLTensor tensor_ = {data_,  {kDLCPU, 0}, 2, {kDLFloat, 64, 1},
                      shape_, nullptr,     0};
};

TEST_F(DLTensorTest, EveryDTypeHasItsCode) {
  for (const auto& [dtype, code, bits] : {std::tuple{kBool, kDLBool, 8},
                                          {kUInt8, kDLUInt, 8},
                                          {kInt8, kDLInt, 8},
                                          {kInt16, kDLInt, 16},
                                          {kInt32, kDLInt, 32},
                                          {kInt64, kDLInt, 64},
                                          {kFloat16, kDLFloat, 16},
                                          {kBFloat16, kDLBfloat, 16},
                                          {kFloat32, kDLFloat, 32},
                                          {kFloat64, kDLFloat, 64}}) {
    const View scalar(data_, dtype, {});
    const DLTensor exported = ToDLPack(scalar).value();
    EXPECT_EQ(exported.dtype.code, code);
    EXPECT_EQ(exported.dtype.bits, bits);
    EXPECT_EQ(exported.dtype.lanes, 1);
    EXPECT_EQ(FromDLPack(exported).value().dtype(), dtype);
  }
}

TEST_F(DLTensorTest, TakesAnOffsetAndNullStrides) {
  tensor_.byte_offset = 16;
  const MutableView view = FromDLPack(tensor_).value();
  EXPECT_EQ(view.data(), data_ + 2);
  EXPECT_EQ(view.strides(), DimSpan({3, 1}));
}

TEST_F(DLTensorTest, PinnedMemoryIsTheHosts) {
  tensor_.device.device_type = kDLCUDAHost;
  EXPECT_EQ(FromDLPack(tensor_).value().device(), Device::Cpu());
}

TEST_F(DLTensorTest, AnEmptyTensorHasNullData) {
  const View empty(data_, {3, 0});
  const DLTensor exported = ToDLPack(empty).value();
  EXPECT_EQ(exported.data, nullptr);
  EXPECT_EQ(FromDLPack(exported).value().sizes(), empty.sizes());
}

TEST_F(DLTensorTest, RefusesWhatNoViewCanBe) {
  const auto with = [&](void (*change)(DLTensor&)) {
    DLTensor changed = tensor_;
    change(changed);
    return FromDLPack(changed);
  };
  EXPECT_TRUE(Fails(with([](DLTensor& t) { t.dtype.code = kDLComplex; }),
                    kUnimplemented, {"type code 5 with 64 bits"}));
  EXPECT_TRUE(Fails(with([](DLTensor& t) { t.dtype.lanes = 4; }),
                    kUnimplemented, {"4 lane"}));
  EXPECT_TRUE(Fails(with([](DLTensor& t) { t.device.device_type = kDLMetal; }),
                    kUnimplemented, {"device type 8"}));
  EXPECT_TRUE(
      Fails(with([](DLTensor& t) { t.ndim = -1; }), kInvalidArgument, {"-1"}));
  EXPECT_TRUE(
      Fails(with([](DLTensor& t) { t.ndim = 65; }), kInvalidArgument, {"65"}));
  EXPECT_TRUE(Fails(with([](DLTensor& t) { t.shape = nullptr; }),
                    kInvalidArgument, {"shape is null"}));
  EXPECT_TRUE(Fails(with([](DLTensor& t) { t.byte_offset = 4; }),
                    kInvalidArgument, {"misaligned"}));
  EXPECT_TRUE(Fails(with([](DLTensor& t) {
                      t.byte_offset = std::numeric_limits<uint64_t>::max() - 7;
                    }),
                    kInvalidArgument, {"overflow"}));
  EXPECT_TRUE(Fails(with([](DLTensor& t) {
                      t.data = nullptr;
                      t.byte_offset = 8;
                    }),
                    kInvalidArgument, {"null data"}));
}

TEST_F(DLTensorTest, ManagedMemoryGoesWhereItIsWanted) {
  DLManagedTensorVersioned managed = {{1, 0}, nullptr, nullptr, 0, tensor_};
  managed.dl_tensor.device = {kDLCUDAManaged, 0};
  EXPECT_EQ(ViewFromDLPack(managed, Device::Cpu())->device(), Device::Cpu());
  const Device second = Device::Accelerator(1);
  if (VendorName() == "cuda") {
    EXPECT_EQ(ViewFromDLPack(managed, second)->device(), second);
  }
  managed.dl_tensor.device = {kDLCPU, 0};
  EXPECT_TRUE(
      Fails(ViewFromDLPack(managed, second), kInvalidArgument, {"on cpu"}));
}

TEST_F(DLTensorTest, ReadOnlyMemoryStaysSo) {
  const DLPackTensor fixed = ExportToDLPack(View(data_, {2, 3})).value();
  EXPECT_EQ(fixed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_EQ(ViewFromDLPack(*fixed)->sizes(), DimSpan({2, 3}));
  EXPECT_TRUE(
      Fails(MutableViewFromDLPack(*fixed), kInvalidArgument, {"read-only"}));

  const DLPackTensor open = ExportToDLPack(MutableView(data_, {2, 3})).value();
  EXPECT_EQ(open->flags, 0U);
  EXPECT_EQ(MutableViewFromDLPack(*open)->data(), data_);
}

TEST_F(DLTensorTest, AnotherMajorVersionIsRefused) {
  const DLManagedTensorVersioned later = {{2, 0}, nullptr, nullptr, 0, tensor_};
  EXPECT_TRUE(Fails(ViewFromDLPack(later),
                    absl::StatusCode::kFailedPrecondition, {"2.0"}));
}

TEST_P(DLPackTest, AnExportedTensorOwnsItsMemory) {
  TrackingAllocator allocator(stream().allocator());
  const Stream tracked = NewStream({.allocator = &allocator});
  DLPackTensor exported =
      ExportToDLPack(Tensor::Empty(tracked, kInt16, {4, 6}).value()).value();
  EXPECT_EQ(allocator.live_blocks(), 1);
  EXPECT_EQ(ViewFromDLPack(*exported)->strides(), DimSpan({6, 1}));
  exported.reset();
  EXPECT_EQ(allocator.live_blocks(), 0);
}

TEST_F(DLTensorTest, NegativeStridesGoBothWays) {
  const View reversed(data_ + 7, {8}, {-1});
  const MutableView back = FromDLPack(ToDLPack(reversed).value()).value();
  EXPECT_EQ(back.data(), data_ + 7);
  EXPECT_EQ(back.strides(), DimSpan({-1}));
}

}  // namespace
}  // namespace gemops::test
