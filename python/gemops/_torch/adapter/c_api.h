// The plain C boundary between libgemops.so and the PyTorch adapter. The two
// are built by different compilers, so no C++ type or exception crosses it.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_C_API_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_C_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct GemopsBatch GemopsBatch;
typedef struct GemopsFusion GemopsFusion;
typedef struct GemopsOp GemopsOp;
typedef struct GemopsStream GemopsStream;

// A dtype is a value of gemops::DType, or this.
enum { kGemopsNoDType = -1 };

// A device is the index of an accelerator, or one of these.
enum {
  kGemopsCpu = -1,
  kGemopsNumber = -2,  // A plain bool, int64 or float64, seen as a 0-dim view.
};

typedef struct GemopsView {
  const void* data;
  const int64_t* sizes;
  const int64_t* strides;
  size_t rank;
  int32_t dtype;
  int32_t device;
} GemopsView;

// The value of one of an op's parameters.
typedef struct GemopsArgument {
  enum {
    kGemopsDefault,
    kGemopsOperand,  // `view`
    kGemopsList,     // `count` of the tensors that the call describes, from
                     // `first`
    kGemopsDims,     // `count` int64s at `data`
    kGemopsFlag,     // `count` is 0 or 1.
    kGemopsDType,    // `count`
    kGemopsWord,     // `count` chars at `data`
  } kind;
  union {
    GemopsView view;
    struct {
      const void* data;
      size_t count;
      size_t first;
    } plain;
  };
} GemopsArgument;

enum { kGemopsMaxArguments = 16, kGemopsMaxResults = 4 };

typedef struct GemopsCall {
  // One for each of the op's parameters.
  GemopsArgument arguments[kGemopsMaxArguments];
  // A list may be long, so each tensor is described only when it is needed.
  void (*describe_listed)(void* context, size_t index, GemopsView* view);

  // Called once for each result, after the inputs have been accepted. `view`
  // comes in with the result's dtype and dense layout, and goes out as the
  // place to write it. Returning false declines the call.
  bool (*provide_output)(void* context, size_t index, GemopsView* view);
  void* context;

  // If not null, the call is only checked, and runs with that batch.
  GemopsBatch* batch;
} GemopsCall;

typedef void (*GemopsRangeFunction)(int64_t begin, int64_t end, void* context);

// The memory and the threads that a stream borrows.
typedef struct GemopsResources {
  void* allocator;
  void* (*allocate)(void* allocator, size_t bytes);  // Null if out of memory.
  void (*deallocate)(void* allocator, void* data);
  void (*parallel_for)(int64_t tasks, GemopsRangeFunction run, void* context);
  int (*static_thread_count)(void);  // As in Executor.
} GemopsResources;

typedef enum GemopsOutcome {
  kGemopsDone,
  // Nothing was written, and the framework's own kernel should take the call:
  // it will either serve it or raise its usual error.
  kGemopsDeclined,
  // Declined, like every call on this stream: this build cannot use the device.
  kGemopsUnavailable,
  // Nothing was written, as an output shares memory with another argument.
  kGemopsOverlap,
  // An error of gemops's own, which the framework might not notice.
  kGemopsFailed,
  kGemopsOutOfMemory,
} GemopsOutcome;

// In the order of gemops::Family.
typedef enum GemopsFamily {
  kGemopsPointwise,
  kGemopsReduce,
  kGemopsShape,
  kGemopsLoss,
  kGemopsOptimize,
  kGemopsNormalize,
  kGemopsIndex,
  kGemopsScan,
} GemopsFamily;

const char* GemopsSimdTarget(void);
const char* GemopsVendor(void);

// The op table's row number `index`.
const GemopsOp* GemopsOpAt(size_t index);
GemopsFamily GemopsFamilyOf(const GemopsOp* op);
// The number of its parameter of that name, or -1.
int GemopsFindParameter(const GemopsOp* op, const char* name);

// A stream that lasts as long as the process, or null if out of memory.
const GemopsStream* GemopsOpenStream(int32_t device, void* native_stream,
                                     const GemopsResources* resources);

// Not while the stream is being captured, or if it is unavailable.
bool GemopsMayWait(const GemopsStream* stream);

GemopsOutcome GemopsRun(const GemopsOp* op, const GemopsStream* stream,
                        const GemopsCall* call);

// Calls that run together, as in gemops/ops/for_each.h. The first gives null if
// the stream is unavailable or memory is out.
GemopsBatch* GemopsOpenBatch(const GemopsStream* stream);
GemopsOutcome GemopsRunBatch(GemopsBatch* batch);
void GemopsCloseBatch(GemopsBatch* batch);

// A fused function, from the text that c_api/fusion_text.h describes. Null if
// that is malformed or memory is out.
GemopsFusion* GemopsOpenFusion(const char* text);
void GemopsCloseFusion(GemopsFusion* fusion);

// `inputs` has one for each of the function's. Of `call` it uses only
// `provide_output` and `context`.
GemopsOutcome GemopsRunFusion(const GemopsFusion* fusion,
                              const GemopsStream* stream,
                              const GemopsView* inputs, const GemopsCall* call);

// Writes a line to stderr for each pass of such a call.
GemopsOutcome GemopsExplainFusion(const GemopsFusion* fusion,
                                  const GemopsStream* stream,
                                  const GemopsView* inputs);

// As gemops::fuse::WaitForKernels. `counts` gets those compiled, cached and
// failed, and GemopsLastError the latest failure.
GemopsOutcome GemopsWaitForKernels(int64_t counts[3]);

// Shares tasks among gemops's own threads, which survive a fork.
void GemopsParallelFor(int64_t tasks, GemopsRangeFunction run, void* context);

// Why this thread's latest unsuccessful GemopsRun ended so.
const char* GemopsLastError(void);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_C_API_H_
