#include "gemops/c_api.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "gemops/table/table.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gemops::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Function =
    std::unique_ptr<gemops_function, decltype(&gemops_function_destroy)>;

Function Find(const char* name, size_t outputs = 1) {
  gemops_function* function = nullptr;
  EXPECT_EQ(gemops_find_op(name, outputs, &function), GEMOPS_OK) << name;
  return {function, gemops_function_destroy};
}

Function Fuse(const char* text) {
  gemops_function* function = nullptr;
  EXPECT_EQ(gemops_fuse(text, &function), GEMOPS_OK) << gemops_last_error();
  return {function, gemops_function_destroy};
}

// Frees a row-major result.
template <class T>
std::vector<T> Take(DLManagedTensorVersioned* result) {
  const DLTensor& tensor = result->dl_tensor;
  int64_t count = 1;
  for (int d = 0; d < tensor.ndim; ++d) count *= tensor.shape[d];
  EXPECT_EQ(tensor.dtype.bits, 8 * sizeof(T));
  const auto* first = static_cast<const T*>(tensor.data);
  std::vector<T> values(first, first + count);
  result->deleter(result);
  return values;
}

class CApiTest : public testing::Test {
 protected:
  gemops_status Call(const Function& function,
                     const std::vector<gemops_arg>& args) {
    return gemops_call(function.get(), nullptr, args.data(), args.size(), out_,
                       gemops_output_count(function.get()));
  }

  std::string Refusal(const Function& function,
                      const std::vector<gemops_arg>& args) {
    EXPECT_EQ(Call(function, args), GEMOPS_INVALID_ARGUMENT);
    EXPECT_EQ(out_[0], nullptr);
    return gemops_last_error();
  }

  float values_[6] = {1, 5, 3, 8, 0, -2};
  int64_t sizes_[2] = {2, 3};
  DLTensor tensor_ = {values_, {kDLCPU, 0}, 2, {kDLFloat, 32, 1},
                      sizes_,  nullptr,     0};
  const gemops_arg x_ = gemops_tensor(&tensor_);
  DLManagedTensorVersioned* out_[4] = {};
};

TEST_F(CApiTest, TakesEachKindOfArgument) {
  ASSERT_EQ(Call(Find("div"), {x_, gemops_real(2), gemops_word("floor")}),
            GEMOPS_OK);
  EXPECT_THAT(Take<float>(out_[0]), ElementsAre(0, 2, 1, 4, 0, -1));
  ASSERT_EQ(Call(Find("max", 2), {x_, gemops_int(0), gemops_bool(1)}),
            GEMOPS_OK);
  EXPECT_EQ(out_[0]->dl_tensor.ndim, 2);
  EXPECT_THAT(Take<float>(out_[0]), ElementsAre(8, 5, 3));
  EXPECT_THAT(Take<int64_t>(out_[1]), ElementsAre(1, 0, 0));
  const int64_t dims[] = {0, 1};
  ASSERT_EQ(Call(Find("sum"), {x_, gemops_ints(dims, 2), gemops_default(),
                               gemops_word("float64")}),
            GEMOPS_OK);
  EXPECT_THAT(Take<double>(out_[0]), ElementsAre(15));
  const DLTensor both[] = {tensor_, tensor_};
  ASSERT_EQ(Call(Find("cat"), {gemops_tensors(both, 2), gemops_int(1)}),
            GEMOPS_OK);
  EXPECT_THAT(Take<float>(out_[0]),
              ElementsAre(1, 5, 3, 1, 5, 3, 8, 0, -2, 8, 0, -2));
}

TEST_F(CApiTest, WritesInPlace) {
  ASSERT_EQ(gemops_call_into(Find("neg").get(), nullptr, &x_, 1, &tensor_, 1),
            GEMOPS_OK);
  EXPECT_THAT(values_, ElementsAre(-1, -5, -3, -8, 0, 2));
}

TEST_F(CApiTest, Fuses) {
  const Function fused = Fuse(R"(2
      mul %0 %1
      sum %2 [ -1 ]
      cast %3 int32
      list %2 %4
  )");
  ASSERT_EQ(gemops_output_count(fused.get()), 2);
  ASSERT_EQ(Call(fused, {x_, gemops_int(2)}), GEMOPS_OK);
  EXPECT_THAT(Take<float>(out_[0]), ElementsAre(2, 10, 6, 16, 0, -4));
  EXPECT_THAT(Take<int32_t>(out_[1]), ElementsAre(18, 12));
  EXPECT_THAT(Refusal(fused, {x_, gemops_word("two")}), HasSubstr("input 1"));
  EXPECT_THAT(Refusal(fused, {x_}), HasSubstr("2"));
  EXPECT_THAT(Refusal(Fuse("1\nnonesuch %0"), {x_}), HasSubstr("nonesuch"));
}

TEST_F(CApiTest, CallsAFusedFunctionOnEach) {
  const Function fused = Fuse("2\nmul %0 %1\nneg %2");
  DLTensor rows[] = {tensor_, tensor_};
  sizes_[0] = 1;
  rows[1].data = &values_[3];
  const gemops_arg args[] = {gemops_tensor(&rows[0]), gemops_int(2),
                             gemops_tensor(&rows[1]), gemops_real(0.5)};
  const auto call = [&](const Function& function, size_t call_count) {
    return gemops_call_each(function.get(), nullptr, call_count, args, 4, rows,
                            2, /*only_if_compiled=*/1);
  };
  ASSERT_EQ(call(fused, 2), GEMOPS_OK);
  for (const size_t wrong : {size_t{0}, size_t{1}, SIZE_MAX / 2 + 3}) {
    EXPECT_EQ(call(fused, wrong), GEMOPS_INVALID_ARGUMENT);
  }
  EXPECT_EQ(call(Find("mul"), 2), GEMOPS_INVALID_ARGUMENT);
  rows[1].data = &values_[2];
  EXPECT_EQ(call(fused, 2), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(gemops_last_cause(), GEMOPS_CAUSE_OVERLAP);
  EXPECT_THAT(values_, ElementsAre(-2, -10, -6, -4, 0, 1));
}

TEST_F(CApiTest, RefusesMalformedText) {
  gemops_function* function = nullptr;
  for (const char* text : {"", "1", "x\nneg %0", "4000000000\nneg %0",
                           "1\nneg %1", "1\nsum %0 [ 0", "1\nsum %0 ]"}) {
    EXPECT_EQ(gemops_fuse(text, &function), GEMOPS_INVALID_ARGUMENT) << text;
    EXPECT_EQ(function, nullptr);
  }
  EXPECT_THAT(gemops_last_error(), HasSubstr("sum %0 ]"));
}

TEST_F(CApiTest, NamesWhatIsWrong) {
  const Function sum = Find("sum");
  EXPECT_EQ(Refusal(sum, {}), "sum: input: it is missing");
  EXPECT_EQ(Refusal(sum, {gemops_int(1)}), "sum: input: it must be a tensor");
  EXPECT_EQ(Refusal(sum, {gemops_tensor(nullptr)}), "sum: input: it is null");
  EXPECT_EQ(Refusal(sum, {x_, gemops_ints(sizes_, -1)}),
            "sum: dim: its length is negative");
  EXPECT_THAT(Refusal(sum, {x_, {}, {}, gemops_word("int3")}),
              HasSubstr("no dtype int3"));
  EXPECT_THAT(Refusal(sum, {x_, {}, {}, {}, {}}), HasSubstr("takes 4"));
  EXPECT_EQ(Call(sum, {x_, gemops_int(2)}), GEMOPS_OUT_OF_RANGE);
  EXPECT_EQ(gemops_call(sum.get(), nullptr, &x_, 1, out_, 2),
            GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(gemops_call(nullptr, nullptr, &x_, 1, out_, 1),
            GEMOPS_INVALID_ARGUMENT);
  gemops_function* function = nullptr;
  EXPECT_EQ(gemops_find_op("sum", 2, &function), GEMOPS_NOT_FOUND);
  gemops_stream* stream = nullptr;
  EXPECT_NE(gemops_stream_create(1000, nullptr, &stream), GEMOPS_OK);
  EXPECT_EQ(stream, nullptr);
}

// Lends from the heap, and remembers which blocks are out.
struct Lender {
  gemops_allocator Callbacks() {
    return {[](void* self, size_t bytes) -> void* {
              auto& lender = *static_cast<Lender*>(self);
              if (lender.is_exhausted) return nullptr;
              return *lender.blocks.insert(std::malloc(bytes)).first;
            },
            [](void* self, void* data) {
              EXPECT_EQ(static_cast<Lender*>(self)->blocks.erase(data), 1);
              std::free(data);
            },
            this};
  }

  std::set<void*> blocks;
  bool is_exhausted = false;
};

TEST_F(CApiTest, TakesMemoryFromTheCallersAllocator) {
  Lender lender;
  const gemops_allocator callbacks = lender.Callbacks();
  gemops_stream* stream = nullptr;
  ASSERT_EQ(gemops_stream_create_with_allocator({kDLCPU, 0}, nullptr,
                                                &callbacks, &stream),
            GEMOPS_OK);
  const Function neg = Find("neg");
  ASSERT_EQ(gemops_call(neg.get(), stream, &x_, 1, out_, 1), GEMOPS_OK);
  EXPECT_THAT(lender.blocks, ElementsAre(out_[0]->dl_tensor.data));
  EXPECT_THAT(Take<float>(out_[0]), ElementsAre(-1, -5, -3, -8, 0, 2));
  EXPECT_TRUE(lender.blocks.empty());

  lender.is_exhausted = true;
  EXPECT_EQ(gemops_call(neg.get(), stream, &x_, 1, out_, 1),
            GEMOPS_OUT_OF_MEMORY);
  gemops_stream_destroy(stream);
}

TEST_F(CApiTest, RefusesAStreamThatCannotBe) {
  Lender lender;
  const gemops_allocator whole = lender.Callbacks();
  const gemops_allocator partial = {whole.allocate, nullptr, &lender};
  gemops_stream* stream = nullptr;
  const auto create = [&](DLDeviceType type, void* native_stream,
                          const gemops_allocator* allocator) {
    return gemops_stream_create_with_allocator({type, 0}, native_stream,
                                               allocator, &stream);
  };
  EXPECT_EQ(create(kDLCPU, nullptr, nullptr), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(create(kDLCPU, nullptr, &partial), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(create(kDLCPU, &lender, &whole), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(create(kDLMetal, nullptr, &whole), GEMOPS_UNIMPLEMENTED);
  EXPECT_NE(gemops_stream_create_private(1000, &stream), GEMOPS_OK);
  EXPECT_EQ(stream, nullptr);
}

TEST_F(CApiTest, TheCpuHasNoneOfCudasSettings) {
  EXPECT_EQ(gemops_stream_native(nullptr), nullptr);
  EXPECT_EQ(gemops_stream_is_capturing(nullptr), 0);
  EXPECT_EQ(gemops_stream_assert_on_bad_index(nullptr), GEMOPS_UNIMPLEMENTED);
  EXPECT_EQ(gemops_stream_keep_at_most(nullptr, 0), GEMOPS_UNIMPLEMENTED);
  EXPECT_EQ(gemops_stream_use_pytorch_cuda_strides(nullptr),
            GEMOPS_UNIMPLEMENTED);
}

TEST_F(CApiTest, RunsOnTheCallersThreads) {
  Lender lender;
  const gemops_allocator allocator = lender.Callbacks();
  gemops_stream* stream = nullptr;
  ASSERT_EQ(gemops_stream_create_with_allocator({kDLCPU, 0}, nullptr,
                                                &allocator, &stream),
            GEMOPS_OK);
  int loops = 0;
  gemops_thread_pool pool = {nullptr, nullptr, &loops};
  EXPECT_EQ(gemops_stream_use_thread_pool(stream, &pool),
            GEMOPS_INVALID_ARGUMENT);
  pool.parallel_for = [](void* count, int64_t tasks, gemops_range_function run,
                         void* work) {
    ++*static_cast<int*>(count);
    gemops_parallel_for(tasks, run, work);
  };
  EXPECT_EQ(gemops_stream_use_thread_pool(nullptr, &pool),
            GEMOPS_INVALID_ARGUMENT);
  ASSERT_EQ(gemops_stream_use_thread_pool(stream, &pool), GEMOPS_OK);

  std::vector<float> ones(1 << 21, 1);
  tensor_.data = ones.data();
  sizes_[0] = 1 << 11;
  sizes_[1] = 1 << 10;
  ASSERT_EQ(gemops_call(Find("neg").get(), stream, &x_, 1, out_, 1), GEMOPS_OK);
  EXPECT_GT(loops, 0);
  EXPECT_EQ(lender.blocks.size(), 1);
  EXPECT_EQ(Take<float>(out_[0]), std::vector<float>(ones.size(), -1));
  gemops_stream_destroy(stream);
}

// Gives each output 64 bytes of its own, and keeps the sizes that it was told.
struct Results {
  gemops_output_provider Provider() {
    return {[](void* self, size_t index, DLTensor* tensor) -> int {
              auto& results = *static_cast<Results*>(self);
              results.sizes.assign(tensor->shape, tensor->shape + tensor->ndim);
              tensor->data = results.memory[index];
              return !results.declines;
            },
            this};
  }

  template <class T>
  std::vector<T> Read(size_t index, size_t count) const {
    std::vector<T> values(count);
    std::memcpy(values.data(), memory[index], count * sizeof(T));
    return values;
  }

  alignas(8) char memory[2][64] = {};
  std::vector<int64_t> sizes;
  bool declines = false;
};

TEST_F(CApiTest, AsksAProviderForEachOutput) {
  Results results;
  const gemops_output_provider provider = results.Provider();
  const gemops_arg args[] = {x_, gemops_int(1)};
  const auto call = [&](const Function& function) {
    return gemops_call_with_provider(function.get(), nullptr, args, 2,
                                     &provider);
  };
  results.declines = true;
  EXPECT_EQ(call(Find("max", 2)), GEMOPS_CANCELLED);
  EXPECT_THAT(results.Read<float>(0, 2), ElementsAre(0, 0));

  results.declines = false;
  ASSERT_EQ(call(Find("max", 2)), GEMOPS_OK);
  EXPECT_THAT(results.sizes, ElementsAre(2));
  EXPECT_THAT(results.Read<float>(0, 2), ElementsAre(5, 8));
  EXPECT_THAT(results.Read<int64_t>(1, 2), ElementsAre(1, 0));
  ASSERT_EQ(call(Fuse("2\nadd %0 %1\nneg %2")), GEMOPS_OK);
  EXPECT_THAT(results.Read<float>(0, 3), ElementsAre(-2, -6, -4));
  EXPECT_EQ(
      gemops_call_with_provider(Find("neg").get(), nullptr, &x_, 1, nullptr),
      GEMOPS_INVALID_ARGUMENT);
}

// A provider that always gives `tensor`.
gemops_output_provider Giving(DLTensor* tensor) {
  return {[](void* given, size_t, DLTensor* result) {
            *result = *static_cast<DLTensor*>(given);
            return 1;
          },
          tensor};
}

TEST_F(CApiTest, ChecksWhatAProviderGives) {
  DLTensor given = tensor_;
  const gemops_output_provider provider = Giving(&given);
  const auto negate = [&] {
    return gemops_call_with_provider(Find("neg").get(), nullptr, &x_, 1,
                                     &provider);
  };
  given.ndim = 1;
  EXPECT_EQ(negate(), GEMOPS_INVALID_ARGUMENT);
  given.ndim = -1;
  EXPECT_EQ(negate(), GEMOPS_INVALID_ARGUMENT);
  EXPECT_THAT(gemops_last_error(), HasSubstr("output: ndim -1"));
  given.ndim = 2;
  ASSERT_EQ(negate(), GEMOPS_OK);
  EXPECT_THAT(values_, ElementsAre(-1, -5, -3, -8, 0, 2));
}

TEST_F(CApiTest, ReadsAndChecksTensorsWithStrides) {
  int64_t strides[] = {1, 2};
  tensor_.strides = strides;
  const Function max = Find("amax");
  const std::vector<gemops_arg> args = {x_, gemops_int(1)};
  ASSERT_EQ(Call(max, args), GEMOPS_OK);
  EXPECT_THAT(Take<float>(out_[0]), ElementsAre(3, 8));

  const DLTensor whole = tensor_;
  const auto spoiled = [&](auto DLTensor::* field, auto value) {
    tensor_ = whole;
    tensor_.*field = value;
    return Call(max, args);
  };
  EXPECT_EQ(spoiled(&DLTensor::data, nullptr), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(spoiled(&DLTensor::shape, nullptr), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(spoiled(&DLTensor::ndim, 1 << 30), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(spoiled(&DLTensor::byte_offset, 1), GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(spoiled(&DLTensor::device, DLDevice{kDLMetal, 0}),
            GEMOPS_UNIMPLEMENTED);
  for (const DLDataType dtype :
       {DLDataType{kDLFloat, 32, 2}, {kDLFloat, 33, 1}, {200, 32, 1}}) {
    EXPECT_EQ(spoiled(&DLTensor::dtype, dtype), GEMOPS_UNIMPLEMENTED);
  }
}

TEST_F(CApiTest, TakesADTypeAsDLPackNamesIt) {
  DLDataType dtype = {kDLFloat, 64, 1};
  const std::vector<gemops_arg> args = {x_, {}, {}, gemops_dtype(&dtype)};
  ASSERT_EQ(Call(Find("sum"), args), GEMOPS_OK);
  EXPECT_THAT(Take<double>(out_[0]), ElementsAre(15));
  dtype.code = kDLComplex;
  EXPECT_EQ(Call(Find("sum"), args), GEMOPS_UNIMPLEMENTED);
}

// The lengths reach each way of keeping a list's views.
TEST_F(CApiTest, DescribesALazyListOnDemand) {
  DLTensor element = tensor_;
  int64_t one = 1;
  element.ndim = 1;
  element.shape = element.strides = &one;
  const gemops_tensor_source source = {
      [](void* first, size_t index, DLTensor* tensor) {
        *tensor = *static_cast<DLTensor*>(first);
        tensor->byte_offset = index % 2 * sizeof(float);
      },
      &element};
  const Function cat = Find("cat");
  for (const int64_t length : {2, 14, 15, 20000}) {
    const std::vector<gemops_arg> args = {gemops_lazy_tensors(&source, length)};
    element.dtype.code = kDLFloat;
    ASSERT_EQ(Call(cat, args), GEMOPS_OK);
    std::vector<float> expected(length);
    for (int64_t i = 0; i < length; ++i) expected[i] = values_[i % 2];
    EXPECT_EQ(Take<float>(out_[0]), expected);
    element.dtype.code = kDLComplex;
    EXPECT_NE(Call(cat, args), GEMOPS_OK);
    EXPECT_THAT(gemops_last_error(), HasSubstr("dtype"));
  }
  const gemops_tensor_source empty = {};
  EXPECT_THAT(Refusal(cat, {gemops_lazy_tensors(&empty, 1)}),
              HasSubstr("null"));
}

TEST_F(CApiTest, RunsABatchTogether) {
  Results first;
  Results second;
  const Function mul = Find("mul");
  const auto multiply = [&](std::vector<gemops_output_provider> providers) {
    gemops_batch* batch = nullptr;
    EXPECT_EQ(gemops_batch_create(nullptr, &batch), GEMOPS_OK);
    for (size_t i = 0; i < providers.size(); ++i) {
      const gemops_arg args[] = {x_, gemops_int(2 + i)};
      EXPECT_EQ(gemops_batch_add(batch, mul.get(), args, 2, &providers[i]),
                GEMOPS_OK);
    }
    EXPECT_THAT(first.Read<float>(0, 2), ElementsAre(0, 0));
    const gemops_status status = gemops_batch_run(batch);
    gemops_batch_destroy(batch);
    return status;
  };
  // The second call would overwrite the input of the first.
  EXPECT_EQ(multiply({first.Provider(), Giving(&tensor_)}),
            GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(gemops_last_cause(), GEMOPS_CAUSE_OVERLAP);

  ASSERT_EQ(multiply({first.Provider(), second.Provider()}), GEMOPS_OK);
  EXPECT_THAT(first.Read<float>(0, 2), ElementsAre(2, 10));
  EXPECT_THAT(second.Read<float>(0, 2), ElementsAre(3, 15));
  EXPECT_EQ(gemops_batch_run(nullptr), GEMOPS_INVALID_ARGUMENT);
}

TEST_F(CApiTest, GivesTheCauseOfTheLatestFailure) {
  DLTensor out = tensor_;
  int64_t repeating[] = {0, 0};
  float one_element = 0;
  out.data = &one_element;
  out.strides = repeating;
  EXPECT_NE(gemops_call_into(Find("neg").get(), nullptr, &x_, 1, &out, 1),
            GEMOPS_OK);
  EXPECT_EQ(gemops_last_cause(), GEMOPS_CAUSE_SELF_OVERLAP);
  tensor_.dtype.code = kDLInt;
  Refusal(Find("remainder"), {x_, gemops_int(0)});
  EXPECT_EQ(gemops_last_cause(), GEMOPS_CAUSE_ZERO_DIVISION);
  Refusal(Find("neg"), {});
  EXPECT_EQ(gemops_last_cause(), GEMOPS_CAUSE_OTHER);
}

TEST_F(CApiTest, ExplainsOnlyAFusedFunction) {
  const char* text = nullptr;
  ASSERT_EQ(
      gemops_explain(Fuse("1\nneg %0\nexp %1").get(), nullptr, &x_, 1, &text),
      GEMOPS_OK);
  EXPECT_THAT(text, HasSubstr("exp"));
  EXPECT_EQ(gemops_explain(Find("neg").get(), nullptr, &x_, 1, &text),
            GEMOPS_INVALID_ARGUMENT);
  EXPECT_EQ(text, nullptr);
}

TEST_F(CApiTest, DescribesTheLibrary) {
  EXPECT_EQ(gemops_vendor(), VendorName());
  EXPECT_EQ(gemops_simd_target(), SimdTargetName());
  gemops_kernel_counts counts = {-1, -1, -1, "stale"};
  ASSERT_EQ(gemops_count_kernels(&counts), GEMOPS_OK);
  EXPECT_GE(counts.compiled, 0);
  EXPECT_STRNE(counts.latest_failure, "stale");
  EXPECT_EQ(gemops_count_kernels(nullptr), GEMOPS_INVALID_ARGUMENT);
  int are_ready = 0;
  ASSERT_EQ(gemops_load_kernels(nullptr, &are_ready), GEMOPS_OK);
  EXPECT_EQ(are_ready, 1);
  EXPECT_EQ(gemops_load_kernels(nullptr, nullptr), GEMOPS_INVALID_ARGUMENT);
}

// Each argument is drawn again while the op says that its kind is wrong.
TEST_F(CApiTest, NoArgumentsCrashAnyOp) {
  int64_t positions[] = {1, 0, 2, 1, 0, 7};
  DLTensor index = tensor_;
  index.data = positions;
  index.dtype = {kDLInt, 64, 1};
  DLTensor row = tensor_;
  row.ndim = 1;
  row.shape = sizes_ + 1;
  DLTensor keys = row;
  keys.data = positions;
  keys.dtype = index.dtype;
  int64_t image_sizes[] = {1, 1, 2, 3};
  DLTensor image = tensor_;
  image.ndim = 4;
  image.shape = image_sizes;
  DLTensor signal = tensor_;
  signal.ndim = 3;
  signal.shape = image_sizes + 1;
  const DLTensor list[] = {tensor_, index, row};
  const std::vector<gemops_arg> pool = {gemops_default(),
                                        x_,
                                        gemops_tensor(&index),
                                        gemops_tensor(&row),
                                        gemops_tensor(&keys),
                                        gemops_tensor(&image),
                                        gemops_tensor(&signal),
                                        gemops_bool(1),
                                        gemops_int(0),
                                        gemops_int(1),
                                        gemops_int(-3),
                                        gemops_real(0.5),
                                        gemops_word("float32"),
                                        gemops_word("sum"),
                                        gemops_ints(nullptr, 0),
                                        gemops_ints(positions, 1),
                                        gemops_ints(positions, 6),
                                        gemops_ints(sizes_, 2),
                                        gemops_ints(image_sizes, 4),
                                        gemops_tensors(list, 0),
                                        gemops_tensors(list, 1),
                                        gemops_tensors(list + 1, 1),
                                        gemops_tensors(list, 3),
                                        gemops_lazy_tensors(nullptr, 1),
                                        gemops_dtype(&index.dtype),
                                        gemops_dtype(nullptr),
                                        {99, 0, 0, nullptr}};
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed)
  size_t ops_that_ran = 0;
  for (const Op* op : AllOps()) {
    const Function function = Find(std::string(op->name).c_str(), op->outputs);
    std::vector<gemops_arg> args(op->parameter_count);
    bool ran = false;
    for (int turn = 0; turn < 3000; ++turn) {
      size_t changed = random() % args.size();
      const bool is_done = Call(function, args) == GEMOPS_OK;
      ran |= is_done;
      for (size_t i = 0; i < op->outputs; ++i) {
        if (out_[i] != nullptr) out_[i]->deleter(out_[i]);
      }
      for (size_t i = 0; i < args.size() && !is_done; ++i) {
        const std::string blame =
            ": " + std::string(op->parameters()[i].name) + ": it";
        if (std::string(gemops_last_error()).find(blame) != std::string::npos) {
          changed = i;
        }
      }
      args[changed] = pool[random() % pool.size()];
    }
    ops_that_ran += ran;
  }
  EXPECT_GT(ops_that_ran, AllOps().size() * 3 / 4);
}

}  // namespace
}  // namespace gemops::test
