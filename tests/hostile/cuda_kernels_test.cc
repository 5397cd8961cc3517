// A short tour of every kind of CUDA kernel, for compute-sanitizer to watch;
// see tools/sanitize_gpu. Each view ends where its allocation does, for
// memcheck, and the gaps in an input are never written, for initcheck.

#include <cstdint>
#include <vector>

#include "gemops/ops/transfer.h"
#include "tests/support/cuda_support.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

class CudaKernelsTest : public CallTest {
 protected:
  const Backend& backend() const override { return AllBackends().back(); }

  // Runs `call` on inputs that lie `offset` elements into their allocations.
  void Check(const Call& call, bool may_refuse, int64_t offset = 0) {
    SCOPED_TRACE(call.ToString());
    const Stream own = NewStream({.allocator = &cuda_malloc_});
    std::vector<Tensor> memory;
    std::vector<View> inputs;
    for (const Array& input : call.inputs) {
      const View& host = input.view();
      const int64_t element = SizeOf(host.dtype());
      const int64_t before = static_cast<const char*>(host.data()) -
                             static_cast<const char*>(host.lowest());
      memory.push_back(
          Tensor::Empty(own, kUInt8, {offset * element + host.byte_span()})
              .value());
      const MutableView view(
          memory.back().data<uint8_t>() + offset * element + before,
          host.dtype(), host.sizes(), host.strides(), own.device());
      ASSERT_OK(TransferInto(own, host, view));
      inputs.push_back(view);
    }
    CheckResults(call, own, inputs, may_refuse);
  }

  static void CheckResults(const Call& call, const Stream& own, Views inputs,
                           bool may_refuse) {
    const Tensors results = call.allocate(own, inputs);
    absl::Status status = results.status();
    status.Update(own.Synchronize());
    if (may_refuse && (status.code() == kInvalidArgument ||
                       status.code() == kUnimplemented)) {
      return;
    }
    ASSERT_OK(status);
    const Expectations expected = call.Expect();
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_OK(reference::CheckSample(
          expected[i], ToHost(own, (*results)[i]).value(), 200));
    }
  }

 private:
  CudaMallocAllocator cuda_malloc_;
};

class CudaKernelsOfOpTest : public CudaKernelsTest,
                            public testing::WithParamInterface<Sample> {};
INSTANTIATE_TEST_SUITE_P(, CudaKernelsOfOpTest, testing::ValuesIn(Samples()),
                         testing::PrintToStringParamName());

TEST_P(CudaKernelsOfOpTest, EveryAccessPattern) {
  const std::vector<Layout> layouts = {
      Arrange({40, 256}),                // Whole vectors, along and across.
      Arrange({2, 25003}, kMisaligned),  // Peeled rows, split among blocks.
      Arrange({500, 7}),                 // Short rows.
      Arrange({20001, 3}),               // Narrow columns, split among blocks.
      Arrange({33, 70}, kTransposed),    // Tiles, with partial ones.
      Arrange({70, 67}, kTransposed),    // Enough for cat to take tiles.
      Arrange({5, 21}, kStepped),        // Single elements.
      Arrange({12, 300}, kPadded),       // Rows of every alignment, with gaps.
      Arrange({40, 70}, kFlipped),       // Offsets that wrap.
      Arrange({12, 64}, {.padding = 16}),  // Vectors, with gaps.
  };
  int turn = 0;
  for (const Layout& layout : layouts) {
    for (const DType dtype : SomeDTypes(++turn)) {
      const Array x(dtype, layout);
      x.Fill([](int64_t position) { return 1 + position % 7; });
      // The samples are calls that floats pass, and other dtypes may not.
      Check(GetParam().call(x), !IsFloating(dtype), layout.offset);
    }
  }
}

// A join's kernel depends on how many inputs it has.
TEST_F(CudaKernelsTest, JoinsOfManyInputs) {
  const Array narrow = Iota(kInt16, Arrange({5, 3}));
  const Array wide = Iota(kInt32, Arrange({5, 37}));
  const Tensor narrow_copy = ToDevice(stream(), narrow.view()).value();
  const Tensor wide_copy = ToDevice(stream(), wide.view()).value();
  for (const int count : {5, 100, 1100}) {
    std::vector<Array> arrays(count, narrow);
    std::vector<View> views(count, narrow_copy);
    CheckResults(CatOf(arrays, 1), stream(), views, /*may_refuse=*/false);
    arrays[1] = wide;
    views[1] = wide_copy;
    CheckResults(CatOf(arrays, 1), stream(), views, /*may_refuse=*/false);
  }
}

// A lone input is a plain copy, with or without a conversion.
TEST_F(CudaKernelsTest, Copies) {
  for (const Arrangement arrangement : {kRowMajor, kTransposed, kPadded}) {
    const Array x = Iota(kInt16, Arrange({72, 72}, arrangement));
    Check(CatOf({x}), /*may_refuse=*/false);
    Check(FillOf(7, kInt16, {71, 73}), /*may_refuse=*/false);
    Check(CatOf({x, Iota(kFloat32, Arrange({72, 72}, kTransposed))}),
          /*may_refuse=*/false);
  }
}

}  // namespace
}  // namespace gemops::test
