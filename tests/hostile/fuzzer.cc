#include "tests/hostile/fuzzer.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/support/array.h"

namespace gemops::test {
namespace {

using Wide = __int128;

constexpr int64_t kLimit = std::numeric_limits<int64_t>::max();
constexpr int kRankLimit = 64;
constexpr int64_t kArenaBytes = 16 << 10;

}  // namespace

bool IsValid(const View& view) {
  if (static_cast<size_t>(view.dtype()) >= kAllDTypes.size() ||
      view.rank() > kRankLimit ||
      view.sizes().size() != view.strides().size()) {
    return false;
  }
  const int element = SizeOf(view.dtype());
  Wide count = 1;
  Wide span = 1;
  Wide before = 0;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.sizes()[dim] < 0) return false;
    const Wide size = std::max<int64_t>(view.sizes()[dim], 1);
    const Wide reach = (size - 1) * view.strides()[dim];
    count *= size;
    span += reach < 0 ? -reach : reach;
    before += reach < 0 ? -reach : 0;
    if (count > kLimit || span > kLimit / element) return false;
  }
  const auto address = reinterpret_cast<uintptr_t>(view.data());
  if (address + (span - before) * element > kLimit) return false;
  return CountOf(view.sizes()) == 0 ||
         (address > before * element && address % element == 0);
}

intptr_t LowestOf(const View& view) {
  intptr_t lowest = reinterpret_cast<intptr_t>(view.data());
  for (int dim = 0; dim < view.rank(); ++dim) {
    lowest +=
        std::min<int64_t>((view.sizes()[dim] - 1) * view.strides()[dim], 0) *
        SizeOf(view.dtype());
  }
  return lowest;
}

int64_t ReachOf(const View& view) {
  int64_t reach = 0;
  for (int dim = 0; dim < view.rank(); ++dim) {
    reach += std::abs((view.sizes()[dim] - 1) * view.strides()[dim]);
  }
  return reach * SizeOf(view.dtype());
}

std::string Describe(const View& view) {
  return absl::StrCat(view.dtype(), Format(view.sizes()), " strides ",
                      Format(view.strides()), " at 0x", absl::Hex(view.data()));
}

Arena::Arena() : bytes_(kArenaBytes) {
  Generator random(0);
  for (uint8_t& byte : bytes_) byte = random.Between(0x30, 0x3F);
}

bool Arena::Holds(const View& view) const {
  if (view.numel() == 0) return true;
  const Wide offset =
      Wide{LowestOf(view)} - reinterpret_cast<intptr_t>(bytes_.data());
  return view.numel() <= kArenaBytes && offset >= 0 &&
         offset + ReachOf(view) + SizeOf(view.dtype()) <= kArenaBytes;
}

Fuzzer::Fuzzer()
    : Generator(GTEST_FLAG_GET(shuffle)
                    ? testing::UnitTest::GetInstance()->random_seed()
                    : 0) {}

int64_t Fuzzer::Extreme() {
  if (OneIn(5)) return Between(-2, 2);
  constexpr std::array kEdges = {31, 32, 60, 61, 62, 63};
  const uint64_t power = uint64_t{1}
                         << (OneIn(2) ? Pick(kEdges) : Between(8, 63));
  return static_cast<int64_t>((OneIn(8) ? -power : power) + Between(-1, 1));
}

int64_t Fuzzer::Dim(int rank) {
  return OneIn(12) ? Extreme() : Between(-rank, std::max(rank - 1, 0));
}

Dims Fuzzer::SomeDims(int rank) {
  Dims dims(Between(0, std::min(rank + 1, 3)));
  for (int64_t& dim : dims) dim = Dim(rank);
  return dims;
}

Dims Fuzzer::AnySizes() {
  const bool deep = OneIn(10);
  const int64_t rank = deep ? kRankLimit + Between(-2, 1) : Between(0, 4);
  // Deep ones mostly have few elements, but now and then every dim counts.
  const int64_t most = deep && OneIn(4) ? 2 : 1;
  Dims sizes(rank, most);
  for (int64_t& size : sizes) {
    if (deep && !OneIn(20)) continue;
    size = OneIn(8) ? Extreme() : Between(OneIn(5) ? 0 : 1, 5);
  }
  return sizes;
}

Dims Fuzzer::SizesLike(DimSpan sizes) {
  Dims like(sizes.begin(), sizes.end());
  if (like.empty() || !OneIn(3)) return like;
  if (OneIn(4)) {
    like.erase(like.begin());
  } else {
    like[Between(0, std::ssize(like) - 1)] = OneIn(3) ? Extreme() : 1;
  }
  return like;
}

Dims Fuzzer::AnyStrides(DimSpan sizes) {
  const int64_t rank = std::ssize(sizes);
  Dims strides(rank);
  const bool reversed = OneIn(3);
  uint64_t next = OneIn(4) ? 2 : 1;
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t dim = reversed ? i : rank - 1 - i;
    strides[dim] = static_cast<int64_t>(next);
    next *= std::max<int64_t>(sizes[dim], 1);
    // A stride that is never taken may be anything.
    if (OneIn((sizes[dim] == 1 ? 1 : 6) * rank)) strides[dim] = Extreme();
    if (OneIn(12)) {
      strides[dim] = static_cast<int64_t>(-static_cast<uint64_t>(strides[dim]));
    }
    if (OneIn(sizes[dim] > 5 ? 3 : 20)) strides[dim] = 0;
  }
  if (OneIn(100)) strides.push_back(1);
  return strides;
}

MutableView Fuzzer::AnyView(Arena& arena, DType dtype, DimSpan sizes) {
  void* data = arena.data() + Between(0, 40) * (OneIn(20) ? 1 : SizeOf(dtype));
  if (OneIn(40)) data = nullptr;
  if (OneIn(40) &&
      std::ranges::any_of(sizes, [](int64_t size) { return size != 1; })) {
    data = reinterpret_cast<void*>(kLimit - 7 - 8 * Between(0, 9));
  }
  return {data, dtype, sizes, AnyStrides(sizes)};
}

MutableView Fuzzer::AnyView(Arena& arena, DimSpan sizes) {
  const DType dtype = OneIn(100)
                          ? static_cast<DType>(Between(kStoredDTypeCount, 255))
                          : Pick(kAllDTypes);
  return AnyView(arena, dtype, sizes);
}

}  // namespace gemops::test
