// Bench and StagedCall as C functions, for native.py. Each returns an error's
// message or null, unless it says otherwise. A text lasts until the next call.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "benchmarks/bench.h"
#include "benchmarks/staged_call.h"
#include "gemops/table/table.h"

namespace gemops::benchmarks {
namespace {

const char* Text(std::string_view text) {
  static absl::NoDestructor<std::string> kept;
  return kept->assign(text).c_str();
}

const char* Error(const absl::Status& status) {
  return status.ok() ? nullptr : Text(status.message());
}

}  // namespace

extern "C" {

// These two return what they name.
const char* BenchTable() { return Text(TableAsJson()); }
const char* BenchSimdTarget() { return Text(SimdTargetName()); }

const char* BenchWhyNoGpu() {
#ifdef GEMOPS_TIMES_CUDA
  return Error(Stream::Create(Device::Accelerator()).status());
#else
  return "the benchmark was built without --config=cuda";
#endif
}

const char* BenchOpen(bool on_gpu, bool cache_blocks, Bench** bench) {
  *bench = new Bench();
  return Error((*bench)->Open(on_gpu ? Device::Accelerator() : Device::Cpu(),
                              cache_blocks));
}

const char* BenchNativeStream(const Bench* bench, void** stream) {
  *stream = bench->stream().native_stream();
  return nullptr;
}

const char* BenchReset(Bench* bench, int64_t limit_bytes) {
  return Error(bench->Reset(limit_bytes));
}

const char* BenchSum(const Bench* bench) {
  bench->Sum();
  return nullptr;
}

const char* BenchCopy(const Bench* bench) {
  bench->Copy();
  return nullptr;
}

const char* BenchNewCall(const Bench* bench, int row, StagedCall** call) {
  *call = new StagedCall(*AllOps()[row], bench->stream());
  return nullptr;
}

const char* BenchDeleteCall(const StagedCall* call) {
  delete call;
  return nullptr;
}

// `layout` is the stored count, the offset, the sizes and the strides.
const char* BenchAddTensor(StagedCall* call, int index, int dtype, int rank,
                           const int64_t* layout, const char* period,
                           int64_t period_bytes) {
  return Error(call->AddTensor(
      index, {.dtype = static_cast<DType>(dtype),
              .stored = layout[0],
              .offset = layout[1],
              .sizes = DimSpan(layout + 2, rank),
              .strides = DimSpan(layout + 2 + rank, rank),
              .period = std::string_view(period, period_bytes)}));
}

const char* BenchSetInteger(StagedCall* call, int index, int64_t integer) {
  return Error(call->SetInteger(index, integer));
}

const char* BenchSetReal(StagedCall* call, int index, double real) {
  return Error(call->SetNumber(index, real));
}

const char* BenchSetDims(StagedCall* call, int index, const int64_t* dims,
                         int count) {
  return Error(call->SetDims(index, DimSpan(dims, count)));
}

const char* BenchSetWord(StagedCall* call, int index, const char* word) {
  return Error(call->SetWord(index, word));
}

const char* BenchRunFirst(const StagedCall* call, bool check, int64_t* bytes) {
  const absl::StatusOr<int64_t> written = call->RunFirst(check);
  *bytes = written.value_or(0);
  return Error(written.status());
}

const char* BenchRun(const StagedCall* call) { return Error(call->Run()); }

}  // extern "C"
}  // namespace gemops::benchmarks
