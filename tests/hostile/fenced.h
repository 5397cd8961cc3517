// Arrays among protected pages.

#ifndef GEMOPS_TESTS_HOSTILE_FENCED_H_
#define GEMOPS_TESTS_HOSTILE_FENCED_H_

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gemops/ops/view.h"
#include "gtest/gtest.h"
#include "tests/support/array.h"

namespace gemops::test {

inline const int64_t kPage = sysconf(_SC_PAGESIZE);

// NaN, true or nearly the greatest value, in every dtype.
inline constexpr uint8_t kPoison = 0x7F;

// Which end of a view meets a protected page.
enum class Flush { kFirstByte, kLastByte };

// A copy of an array in pages of its own. A page that holds no element is
// protected; the other gaps are poisoned, for AddressSanitizer too.
class Fenced {
 public:
  Fenced(const Array& array, Flush flush, int protection)
      : element_(SizeOf(array.dtype())) {
    const auto* source = static_cast<const uint8_t*>(array.view().lowest());
    array.ForEachElement([&](uint8_t* at) { offsets_.push_back(at - source); });
    const int64_t span =
        offsets_.empty() ? 0 : std::ranges::max(offsets_) + element_;
    bytes_ = (span + kPage - 1) / kPage * kPage + 2 * kPage;
    base_ = static_cast<uint8_t*>(
        mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    data_ =
        base_ + (flush == Flush::kFirstByte ? kPage : bytes_ - kPage - span);

    is_open_.resize(bytes_ / kPage);
    for (const int64_t at : offsets_) {
      is_open_[(data_ - base_ + at) / kPage] = 1;
    }
    ForEachOpenPage([](uint8_t* page) {
      EXPECT_EQ(mprotect(page, kPage, PROT_READ | PROT_WRITE), 0);
      std::memset(page, kPoison, kPage);
      ASAN_POISON_MEMORY_REGION(page, kPage);
    });
    for (const int64_t at : offsets_) {
      ASAN_UNPOISON_MEMORY_REGION(data_ + at, element_);
      std::memcpy(data_ + at, source + at, element_);
    }
    ForEachOpenPage([&](uint8_t* page) {
      EXPECT_EQ(mprotect(page, kPage, protection), 0);
    });
    view_ = {data_ + (offsets_.empty() ? 0 : offsets_.front()), array.dtype(),
             array.sizes(), array.view().strides()};
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() {
    ASAN_UNPOISON_MEMORY_REGION(base_, bytes_);
    munmap(base_, bytes_);
  }

  const MutableView& view() const { return view_; }

  // Poisons the elements too; anything else that is then left was a stray
  // write.
  bool WipeAndCheckGaps() {
    ASAN_UNPOISON_MEMORY_REGION(base_, bytes_);
    for (const int64_t at : offsets_) {
      std::memset(data_ + at, kPoison, element_);
    }
    bool intact = true;
    ForEachOpenPage([&](const uint8_t* page) {
      intact &= *page == kPoison && std::memcmp(page, page + 1, kPage - 1) == 0;
    });
    return intact;
  }

 private:
  void ForEachOpenPage(absl::FunctionRef<void(uint8_t*)> visit) const {
    for (int64_t page = 0; page < std::ssize(is_open_); ++page) {
      if (is_open_[page]) visit(base_ + page * kPage);
    }
  }

  const int element_;
  std::vector<int64_t> offsets_;
  std::vector<uint8_t> is_open_;
  int64_t bytes_;
  uint8_t* base_;
  uint8_t* data_;
  MutableView view_ = {nullptr, kFloat32, {0}};
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_HOSTILE_FENCED_H_
