// The C API, which no exception may cross.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

#include "gemops/c_api.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {

// How many more allocations succeed on this thread; all if negative.
thread_local int allocations_left = -1;

void* TryToAllocate(size_t bytes, size_t alignment) {
  if (allocations_left == 0) return nullptr;
  if (allocations_left > 0) --allocations_left;
  return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
}

void* Allocate(size_t bytes, size_t alignment) {
  void* const data = TryToAllocate(bytes, alignment);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}

}  // namespace

// Every form for a single object is replaced. A sanitizer supplies its own for
// any that is left out, and those do not pair with these.
// NOLINTBEGIN(misc-new-delete-overloads)
void* operator new(size_t bytes) {
  return Allocate(bytes, alignof(std::max_align_t));
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Allocate(bytes, static_cast<size_t>(alignment));
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return TryToAllocate(bytes, alignof(std::max_align_t));
}
void* operator new(size_t bytes, std::align_val_t alignment,
                   const std::nothrow_t&) noexcept {
  return TryToAllocate(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* data) noexcept { std::free(data); }
void operator delete(void* data, size_t) noexcept { std::free(data); }
void operator delete(void* data, std::align_val_t) noexcept { std::free(data); }
void operator delete(void* data, size_t, std::align_val_t) noexcept {
  std::free(data);
}
void operator delete(void* data, const std::nothrow_t&) noexcept {
  std::free(data);
}
void operator delete(void* data, std::align_val_t,
                     const std::nothrow_t&) noexcept {
  std::free(data);
}
// NOLINTEND(misc-new-delete-overloads)

namespace gemops::test {
namespace {

using testing::HasSubstr;

// Makes `call` with no allocations granted, then one, and so on until it
// succeeds. Each failure must be reported as a status.
template <class Call>
void FailEachAllocation(Call call) {
  for (int granted = 0;; ++granted) {
    allocations_left = granted;
    const gemops_status status = call();
    allocations_left = -1;
    if (status == GEMOPS_OK) {
      EXPECT_GT(granted, 0);
      return;
    }
    ASSERT_EQ(status, GEMOPS_OUT_OF_MEMORY);
    EXPECT_THAT(gemops_last_error(), HasSubstr("out of host memory"));
  }
}

class CBoundaryTest : public testing::Test {
 protected:
  static constexpr int64_t kColumns = 100;

  ~CBoundaryTest() override { gemops_function_destroy(function_); }

  void Find(const char* name) {
    FailEachAllocation([&] { return gemops_find_op(name, 1, &function_); });
  }

  gemops_function* function_ = nullptr;
  std::vector<float> sevens_ = std::vector<float>(1000, 7);
  int64_t sizes_[2] = {1000, 1};
  int64_t strides_[2] = {1, 1};
  DLTensor column_ = {sevens_.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1},
                      sizes_,         strides_,    0};
  std::vector<float> result_ = std::vector<float>(1000 * kColumns);
  const gemops_output_provider provider_ = {
      [](void* data, size_t, DLTensor* tensor) {
        tensor->data = data;
        return 1;
      },
      result_.data()};
};

// A cat of many columns takes memory for its list and for its tiles.
TEST_F(CBoundaryTest, ACallReportsEachFailedAllocation) {
  const gemops_allocator allocator = {
      [](void*, size_t bytes) { return std::malloc(bytes); },
      [](void*, void* data) { std::free(data); }, nullptr};
  const gemops_thread_pool pool = {
      [](void*, int64_t tasks, gemops_range_function run, void* work) {
        gemops_parallel_for(tasks, run, work);
      },
      nullptr, nullptr};
  gemops_stream* stream = nullptr;
  FailEachAllocation([&] {
    return gemops_stream_create_with_allocator({kDLCPU, 0}, nullptr, &allocator,
                                               &stream);
  });
  FailEachAllocation(
      [&] { return gemops_stream_use_thread_pool(stream, &pool); });
  Find("cat");

  const gemops_tensor_source columns = {
      [](void* column, size_t, DLTensor* tensor) {
        *tensor = *static_cast<DLTensor*>(column);
      },
      &column_};
  const gemops_arg args[] = {gemops_lazy_tensors(&columns, kColumns),
                             gemops_int(1)};
  FailEachAllocation([&] {
    return gemops_call_with_provider(function_, stream, args, 2, &provider_);
  });
  EXPECT_THAT(result_, testing::Each(7));
  gemops_stream_destroy(stream);
}

TEST_F(CBoundaryTest, ABatchReportsEachFailedAllocation) {
  Find("neg");
  const gemops_arg arg = gemops_tensor(&column_);
  FailEachAllocation([&] {
    gemops_batch* batch = nullptr;
    gemops_status status = gemops_batch_create(nullptr, &batch);
    if (status == GEMOPS_OK) {
      status = gemops_batch_add(batch, function_, &arg, 1, &provider_);
    }
    if (status == GEMOPS_OK) status = gemops_batch_run(batch);
    gemops_batch_destroy(batch);
    return status;
  });
  EXPECT_EQ(result_[999], -7);
}

}  // namespace
}  // namespace gemops::test
