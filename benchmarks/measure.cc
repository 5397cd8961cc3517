#include "benchmarks/measure.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "benchmarks/op_table.h"
#include "benchmarks/operands.h"
#include "gemops/device/status_macros.h"
#include "tests/reference.h"

namespace gemops::benchmarks {
namespace {

// The reference is slow, so the more inputs an output element depends on, the
// fewer are checked.
int64_t SampleCount(const Operands& operands, const View& result) {
  constexpr int64_t kInputElementBudget = 1 << 20;
  int64_t input_elements = 1;
  for (const View& view : operands.views()) input_elements += view.numel();
  return std::clamp<int64_t>(
      kInputElementBudget * result.numel() / input_elements, 4, 4096);
}

absl::Status CheckResults(const Stream& stream, const Operands& on_host,
                          const Expectations& expected,
                          const Results& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor downloaded;
    if (!stream.device().is_cpu()) {
      GEMOPS_DECLARE_OR_RETURN(copy, ToHost(stream, results[i]));
      downloaded = std::move(copy);
    }
    const View& actual = stream.device().is_cpu() ? results[i] : downloaded;
    GEMOPS_RETURN_IF_ERROR(reference::CheckSample(
        expected[i], actual, SampleCount(on_host, actual)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Measurement> Measure(const Case& benchmark, Testbed& testbed,
                                    bool check) {
  GEMOPS_DECLARE_OR_RETURN(op, FindOp(benchmark));
  GEMOPS_DECLARE_OR_RETURN(block, MakeRandomBlock(benchmark));
  const Operands on_host(benchmark, block.data(), Device::Cpu());
  int64_t bytes = 0;
  for (const View& view : on_host.views()) bytes += DistinctBytes(view);

  const Stream& stream = testbed.stream();
  GEMOPS_DECLARE_OR_RETURN(addresses, testbed.Stage(block, bytes));
  std::vector<Operands> copies;
  copies.reserve(addresses.size());
  for (const void* address : addresses) {
    copies.emplace_back(benchmark, address, stream.device());
  }
  const auto run = [&](int copy) {
    return op->run(stream, copies[copy], benchmark.arguments);
  };

  const int count = static_cast<int>(copies.size());
  GEMOPS_DECLARE_OR_RETURN(results, run(count - 1));
  for (const Tensor& result : results) bytes += DistinctBytes(result);
  if (check) {
    GEMOPS_RETURN_IF_ERROR(CheckResults(
        stream, on_host, op->expect(on_host, benchmark.arguments), results));
  }
  results.clear();  // The timed calls reuse this memory.

  GEMOPS_DECLARE_OR_RETURN(seconds, testbed.Time(count, [&](int copy) {
    return run(copy).status();
  }));
  return Measurement{
      .name = benchmark.name, .bytes = bytes, .seconds = seconds};
}

}  // namespace gemops::benchmarks
