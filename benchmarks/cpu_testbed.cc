// The CPU's method: the median of 7 calls.

#include <atomic>
#include <chrono>
#include <cstring>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "benchmarks/cpu_sum.h"
#include "benchmarks/testbed.h"
#include "gemops/device/status_macros.h"

namespace gemops::benchmarks {
namespace {

constexpr int kDefaultRepetitions = 7;

constexpr int64_t kLimitBytes = int64_t{1} << 30;
constexpr int64_t kLimitWords = kLimitBytes / sizeof(uint32_t);
// Enough to keep many threads even; few enough that each is a long stream.
constexpr int64_t kLimitTasks = 64;

class CpuTestbed final : public Testbed {
 public:
  explicit CpuTestbed(int repetitions) : repetitions_(repetitions) {}

  const Stream& stream() const override { return stream_; }

  std::string Describe() const override {
    return absl::StrCat("Highway ", SimdTargetName());
  }

  absl::StatusOr<MemoryLimit> MeasureLimit() override {
    GEMOPS_DECLARE_OR_RETURN(
        memory, Tensor::Empty(stream_, DType::kInt32, {2, kLimitWords}));
    auto* const source = static_cast<uint32_t*>(memory.data());
    uint32_t* const destination = source + kLimitWords;
    ForWordRanges([&](int64_t first, int64_t count) {
      std::iota(source + first, source + first + count, first);
    });

    std::atomic<uint32_t> total = 0;
    const auto sum = [&](int64_t first, int64_t count) {
      total += SumWords(absl::MakeConstSpan(source + first, count));
    };
    const auto copy = [&](int64_t first, int64_t count) {
      std::memcpy(destination + first, source + first, count * sizeof *source);
    };
    GEMOPS_DECLARE_OR_RETURN(sum_seconds, TimeWordRanges(sum));
    GEMOPS_DECLARE_OR_RETURN(copy_seconds, TimeWordRanges(copy));
    return MemoryLimit{.bytes_per_second =
                           kLimitBytes /
                           std::min(sum_seconds, copy_seconds / 2)};
  }

  absl::StatusOr<std::vector<const void*>> Stage(
      const View& block, int64_t /*bytes_read*/) override {
    return std::vector<const void*>{block.data()};
  }

  absl::StatusOr<double> Time(int /*copies*/, Call call) override {
    GEMOPS_RETURN_IF_ERROR(call(0));
    std::vector<double> timings(repetitions_);
    for (double& seconds : timings) {
      const auto start = std::chrono::steady_clock::now();
      GEMOPS_RETURN_IF_ERROR(call(0));
      const auto elapsed = std::chrono::steady_clock::now() - start;
      seconds = std::chrono::duration<double>(elapsed).count();
    }
    return Median(timings);
  }

 private:
  using WordLoop = absl::FunctionRef<void(int64_t first, int64_t count)>;

  // Covers kLimitWords words on the threads that the ops use.
  void ForWordRanges(WordLoop loop) const {
    constexpr int64_t kTaskWords = kLimitWords / kLimitTasks;
    stream_.executor().ParallelFor(
        kLimitTasks, [&](int64_t begin, int64_t end) {
          loop(begin * kTaskWords, (end - begin) * kTaskWords);
        });
  }

  absl::StatusOr<double> TimeWordRanges(WordLoop loop) {
    return Time(1, [&](int /*copy*/) {
      ForWordRanges(loop);
      return absl::OkStatus();
    });
  }

  int repetitions_;
  Stream stream_;
};

}  // namespace

std::unique_ptr<Testbed> MakeCpuTestbed(const TestbedOptions& options) {
  return std::make_unique<CpuTestbed>(
      options.repetitions > 0 ? options.repetitions : kDefaultRepetitions);
}

}  // namespace gemops::benchmarks
