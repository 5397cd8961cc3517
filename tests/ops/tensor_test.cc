#include "gemops/ops/tensor.h"

#include <cstdint>
#include <utility>

#include "tests/support/fakes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class TensorTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(TensorTest);

TEST_P(TensorTest, IsRowMajorOrAsSpecified) {
  const Tensor plain = Tensor::Empty(stream(), kInt16, {2, 3, 4}).value();
  EXPECT_EQ(plain.dtype(), kInt16);
  EXPECT_EQ(plain.device(), stream().device());
  EXPECT_EQ(Format(plain.strides()), "[12, 4, 1]");
  EXPECT_EQ(reinterpret_cast<uintptr_t>(plain.data()) % 16, 0U);
  const Tensor transposed =
      Tensor::Empty(stream(), {kInt16, {2, 3}, {1, 2}}).value();
  EXPECT_EQ(Format(transposed.strides()), "[1, 2]");
}

TEST_P(TensorTest, EmptyTensorsNeedNoMemory) {
  TrackingAllocator allocator(stream().allocator());
  const Stream own = NewStream({.allocator = &allocator});
  const int before = allocator.live_blocks();
  const Tensor tensor = Tensor::Empty(own, kInt64, {3, 0}).value();
  EXPECT_OK(tensor.Validate());
  EXPECT_EQ(allocator.live_blocks(), before);
}

TEST_P(TensorTest, MovingTransfersOwnership) {
  TrackingAllocator allocator(stream().allocator());
  const Stream own = NewStream({.allocator = &allocator});
  const int before = allocator.live_blocks();
  Tensor first = Tensor::Empty(own, kInt64, {3}).value();
  const void* const data = first.data();

  Tensor second = std::move(first);
  // NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_EQ(Format(first.sizes()), "[0]");
  EXPECT_EQ(first.dtype(), kFloat32);
  EXPECT_EQ(first.device(), Device::Cpu());

  Tensor third = Tensor::Empty(own, kBool, {5}).value();
  third = std::move(second);
  EXPECT_EQ(Format(second.sizes()), "[0]");
  // NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_EQ(third.data(), data);
  EXPECT_EQ(allocator.live_blocks(), before + 1);

  third = Tensor();
  EXPECT_EQ(allocator.live_blocks(), before);
}

TEST_P(TensorTest, OutlivesItsStreamHandle) {
  TrackingAllocator allocator(stream().allocator());
  Tensor tensor =
      Tensor::Empty(NewStream({.allocator = &allocator}), kInt64, {3}).value();
  EXPECT_GE(allocator.live_blocks(), 1);
  tensor = Tensor();
  EXPECT_EQ(allocator.live_blocks(), 0);
}

TEST_P(TensorTest, RefusesImpossibleSizes) {
  for (const Dims& sizes :
       {Dims{-1}, Dims{Pow2(32), Pow2(32)}, Dims{Pow2(62)}, Dims(65, 1)}) {
    EXPECT_TRUE(Fails(Tensor::Empty(stream(), kInt64, sizes), kInvalidArgument))
        << Format(sizes);
  }
}

TEST_P(TensorTest, ReportsExhaustedMemory) {
  EXPECT_TRUE(
      Fails(Tensor::Empty(stream(), kUInt8, {Pow2(60)}), kResourceExhausted));
  EXPECT_OK(Tensor::Empty(stream(), kUInt8, {1}));
}

}  // namespace
}  // namespace gemops::test
