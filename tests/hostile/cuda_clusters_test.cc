// Long rows on a GPU whose clusters are small, such as a MIG slice.

#include <bit>
#include <cstdint>
#include <cstring>

#include "gemops/device/cuda/launcher.h"
#include "gemops/normalize/softmax.h"
#include "gemops/ops/transfer.h"
#include "tests/normalize/calls.h"
#include "tests/normalize/shapes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class CudaClustersTest : public CallTest {
 protected:
  const Backend& backend() const override { return AllBackends().back(); }
  cuda::Launcher& launcher() const { return cuda::Launcher::Of(stream()); }

  void ExpectLastRowAloneHasTheSameBits(const Array& rows) const {
    const Tensor x = ToDevice(stream(), rows.view()).value();
    const int64_t last = x.sizes()[0] - 1;
    const Tensor all = *ToHost(stream(), *Softmax(stream(), x));
    const Tensor alone =
        *ToHost(stream(), *Softmax(stream(), *x.Slice(0, last, last + 1)));
    EXPECT_EQ(std::memcmp(all.Slice(0, last, last + 1)->data(), alone.data(),
                          alone.byte_span()),
              0);
  }
};

TEST_F(CudaClustersTest, TheLargestIsWhatTheGpuHasRoomFor) {
  const int largest = launcher().largest_cluster();
  EXPECT_TRUE(std::has_single_bit<unsigned>(largest)) << largest;
  EXPECT_LE(largest, 2 * launcher().multiprocessors());
  // A whole H100 or H200.
  if (launcher().architecture() == 90 && launcher().multiprocessors() > 100) {
    EXPECT_GE(largest, cuda::kPortableCluster);
  }
}

TEST_F(CudaClustersTest, RowsAreRightWhateverTheLargest) {
  for (const int blocks : {4, 2, 1}) {
    launcher().LimitClusters(blocks);
    ASSERT_LE(launcher().largest_cluster(), blocks);
    // Each op's block holds one of these many elements in its registers.
    for (const int64_t held : {8192, 16384, 32768}) {
      for (const int64_t beyond : {-1, 0, 8}) {
        const DType dtype = beyond == 8 && held > 8192 ? kBFloat16 : kFloat32;
        const Array x = Noise(dtype, Arrange({3, held * blocks + beyond}));
        SCOPED_TRACE(testing::Message() << blocks << " blocks, " << x.view());
        ExpectMatch(SoftmaxOf(x));
        ExpectMatch(SoftmaxBackwardOf(x));
        ExpectMatch(NormOf({NormKind::kLayer}, x, dtype));
        ExpectMatch(NormBackwardOf({NormKind::kLayer}, x, dtype));
        ExpectLastRowAloneHasTheSameBits(x);
      }
    }
  }
}

}  // namespace
}  // namespace gemops::test
