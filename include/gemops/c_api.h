// gemops for C, and for any language that can call C: each op of the table, and
// fused functions, on DLPack's tensors. See docs/c-api.md.
//
// Any thread may call any of these, on the same objects too, except on a batch.
// No callback may throw an exception or jump out of its call.

#ifndef GEMOPS_C_API_H_
#define GEMOPS_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): they are C's.

// Later versions only add to earlier ones. docs/c-api.md says what each added.
#define GEMOPS_API_VERSION 2

// That of the library, which must be at least that of this header.
int gemops_api_version(void);

// The accelerator back end in this build, such as "cuda", or "none".
const char* gemops_vendor(void);
// The instruction set that CPU kernels use on this machine, such as "AVX2". The
// text lasts as long as the calling thread, as does the vendor's.
const char* gemops_simd_target(void);

// The numbers are Abseil's and gRPC's.
typedef enum gemops_status {
  GEMOPS_OK = 0,
  GEMOPS_CANCELLED = 1,  // A provider declined, or see gemops_call_each.
  GEMOPS_INVALID_ARGUMENT = 3,
  GEMOPS_NOT_FOUND = 5,
  GEMOPS_OUT_OF_MEMORY = 8,
  GEMOPS_FAILED_PRECONDITION = 9,  // Such as a missing driver.
  GEMOPS_OUT_OF_RANGE = 11,        // A dim or an index.
  GEMOPS_UNIMPLEMENTED = 12,       // Such as a dtype.
  GEMOPS_INTERNAL = 13,            // The device failed.
} gemops_status;

// Why this thread's latest call that failed did so.
const char* gemops_last_error(void);

// Failures that a binding may need to tell from others with the same status.
typedef enum gemops_cause {
  GEMOPS_CAUSE_OTHER,
  GEMOPS_CAUSE_OVERLAP,          // An output overlaps another argument.
  GEMOPS_CAUSE_SELF_OVERLAP,     // Two elements of an output share memory.
  GEMOPS_CAUSE_ZERO_DIVISION,    // An integer divisor is 0.
  GEMOPS_CAUSE_TOO_LARGE,        // A size or an offset does not fit int64.
  GEMOPS_CAUSE_BAD_FACTOR,       // A factor, such as alpha, has the wrong kind.
  GEMOPS_CAUSE_BAD_INDEX_DTYPE,  // A values or indices output has a wrong
                                 // dtype.
  GEMOPS_CAUSE_EARLIER_KERNEL,  // An earlier call's GPU kernel met a bad index.
} gemops_cause;

// The cause of the failure that gemops_last_error describes.
gemops_cause gemops_last_cause(void);

// Where calls run. NULL is the CPU, on which a call has finished when it
// returns. On a GPU it has been queued.
typedef struct gemops_stream gemops_stream;

// Queues on `native_stream`, a cudaStream_t of GPU `device`, which must outlive
// the stream and its results. NULL is CUDA's default stream.
gemops_status gemops_stream_create(int32_t device, void* native_stream,
                                   gemops_stream** stream);
// Waits, and reports any zero divisor or index out of range since last time.
gemops_status gemops_stream_synchronize(const gemops_stream* stream);
void gemops_stream_destroy(gemops_stream* stream);

// The caller's own source of memory for a stream's results and scratch.
//
// `allocate` returns `bytes` (never 0) on the stream's device, aligned to 16
// bytes at least, or NULL if memory is out. It runs on the thread that calls an
// op. On a GPU, `deallocate` may get a block that work already queued on the
// stream still uses, so only later work on that stream may reuse it at once.
typedef struct gemops_allocator {
  void* (*allocate)(void* context, size_t bytes);
  void (*deallocate)(void* context, void* data);
  void* context;
} gemops_allocator;

// A stream that takes all its memory from `allocator`, which is copied. It must
// not be destroyed before its results are freed. `device` is a kDLCUDA one, on
// which it queues as gemops_stream_create's does; or it is kDLCPU, and
// `native_stream` is NULL.
gemops_status gemops_stream_create_with_allocator(
    DLDevice device, void* native_stream, const gemops_allocator* allocator,
    gemops_stream** stream);

// Queues on a new non-blocking cudaStream_t of GPU `device`, which lasts until
// the stream is destroyed and its results are freed.
gemops_status gemops_stream_create_private(int32_t device,
                                           gemops_stream** stream);

// The cudaStream_t that `stream` queues on. NULL on the CPU.
void* gemops_stream_native(const gemops_stream* stream);

// 1 if calls on `stream` are being recorded into a CUDA graph, and otherwise 0.
// Keep such a stream for as long as the graph, whose kernels refer to it.
int gemops_stream_is_capturing(const gemops_stream* stream);

// Makes an index out of range fail a device-side assertion, which ends the CUDA
// context. Use it if results are read without gemops_stream_synchronize, which
// alone reports such an index otherwise. Call it before any other use of
// `stream`. Any stream but a CUDA one gives GEMOPS_UNIMPLEMENTED.
gemops_status gemops_stream_assert_on_bad_index(gemops_stream* stream);

// Limits the unused memory that the stream's own pool keeps: the rest goes back
// to the driver whenever the stream is synchronized. By default it keeps all.
// Any stream but a CUDA one gives GEMOPS_UNIMPLEMENTED.
gemops_status gemops_stream_keep_at_most(gemops_stream* stream, uint64_t bytes);

// Lays out new results as PyTorch's CUDA kernels do, for the few ops where that
// differs from its CPU kernels, which gemops follows by default. Call it before
// any other use of `stream`. Any stream but a CUDA one gives
// GEMOPS_UNIMPLEMENTED.
gemops_status gemops_stream_use_pytorch_cuda_strides(gemops_stream* stream);

// Runs the tasks in [begin, end).
typedef void (*gemops_range_function)(int64_t begin, int64_t end, void* work);

// The caller's own threads, for a CPU stream to run on.
//
// `parallel_for` calls `run(begin, end, work)` on ranges that together cover
// [0, tasks) once, on any threads, and returns when all have finished.
// `static_thread_count` may be NULL. If each thread always takes the same equal
// range, as in OpenMP's static schedule, it returns their number, which lets
// ops keep a thread's data in its cache. Both are called from any thread that
// calls an op.
typedef struct gemops_thread_pool {
  void (*parallel_for)(void* context, int64_t tasks, gemops_range_function run,
                       void* work);
  int (*static_thread_count)(void* context);
  void* context;
} gemops_thread_pool;

// Makes a CPU stream run on `pool`, which is copied, in place of gemops's own
// threads. Call it before any other use of `stream`. A GPU's stream gives
// GEMOPS_UNIMPLEMENTED.
gemops_status gemops_stream_use_thread_pool(gemops_stream* stream,
                                            const gemops_thread_pool* pool);

// A `parallel_for` on gemops's own threads, which also work in a forked child.
void gemops_parallel_for(int64_t tasks, gemops_range_function run, void* work);

// An op, or a fused chain of them.
typedef struct gemops_function gemops_function;

// The op of docs/op-list.md with that name and that many outputs.
gemops_status gemops_find_op(const char* name, size_t output_count,
                             gemops_function** function);
// The function that `text` describes: the number of its inputs, and then a line
// for each step. `%n` counts the inputs and then the steps, and the last step
// is the result. So SwiGLU is "2\n" "silu %0\n" "mul %2 %1".
gemops_status gemops_fuse(const char* text, gemops_function** function);
size_t gemops_output_count(const gemops_function* function);
void gemops_function_destroy(gemops_function* function);

// Every op with its parameters, as JSON; or NULL, if memory is out.
const char* gemops_op_table(void);

typedef enum gemops_arg_kind {
  GEMOPS_ARG_DEFAULT,
  GEMOPS_ARG_BOOL,
  GEMOPS_ARG_INT,
  GEMOPS_ARG_REAL,
  GEMOPS_ARG_WORD,
  GEMOPS_ARG_INTS,
  GEMOPS_ARG_TENSOR,
  GEMOPS_ARG_TENSORS,
  GEMOPS_ARG_LAZY_TENSORS,
  GEMOPS_ARG_DTYPE,
} gemops_arg_kind;

// A list of tensors that are described on demand, so that a long one needs no
// array of DLTensors. `describe` fills in `tensor` for one position. It may be
// called several times for each, from several threads at once, and must always
// give the same answer. The shape and strides must last until the call returns.
typedef struct gemops_tensor_source {
  void (*describe)(void* context, size_t index, DLTensor* tensor);
  void* context;
} gemops_tensor_source;

// An argument, as the functions below make it. It borrows what it points to.
typedef struct gemops_arg {
  int32_t kind;
  int64_t integer;  // Or the length of a list.
  double real;
  const void* data;
} gemops_arg;

// clang-format off
static inline gemops_arg gemops_default(void) { const gemops_arg arg = {GEMOPS_ARG_DEFAULT, 0, 0, NULL}; return arg; }
static inline gemops_arg gemops_bool(int value) { const gemops_arg arg = {GEMOPS_ARG_BOOL, value, 0, NULL}; return arg; }
static inline gemops_arg gemops_int(int64_t value) { const gemops_arg arg = {GEMOPS_ARG_INT, value, 0, NULL}; return arg; }
static inline gemops_arg gemops_real(double value) { const gemops_arg arg = {GEMOPS_ARG_REAL, 0, value, NULL}; return arg; }
// Such as "floor", or a dtype's name: "bfloat16".
static inline gemops_arg gemops_word(const char* word) { const gemops_arg arg = {GEMOPS_ARG_WORD, 0, 0, word}; return arg; }
static inline gemops_arg gemops_ints(const int64_t* values, int64_t count) { const gemops_arg arg = {GEMOPS_ARG_INTS, count, 0, values}; return arg; }
static inline gemops_arg gemops_tensor(const DLTensor* tensor) { const gemops_arg arg = {GEMOPS_ARG_TENSOR, 0, 0, tensor}; return arg; }
static inline gemops_arg gemops_tensors(const DLTensor* tensors, int64_t count) { const gemops_arg arg = {GEMOPS_ARG_TENSORS, count, 0, tensors}; return arg; }
static inline gemops_arg gemops_lazy_tensors(const gemops_tensor_source* source, int64_t count) { const gemops_arg arg = {GEMOPS_ARG_LAZY_TENSORS, count, 0, source}; return arg; }
static inline gemops_arg gemops_dtype(const DLDataType* dtype) { const gemops_arg arg = {GEMOPS_ARG_DTYPE, 0, 0, dtype}; return arg; }
// clang-format on

// Arguments go in the order of the op's parameters, and those left off the end
// take their defaults. A fused function takes tensors and numbers.
//
// Each of `outputs` gets a new tensor, which its `deleter` frees; or NULL, if
// the call fails or an `output_mask` leaves it out.
gemops_status gemops_call(const gemops_function* function,
                          const gemops_stream* stream, const gemops_arg* args,
                          size_t arg_count, DLManagedTensorVersioned** outputs,
                          size_t output_count);

// The same into tensors that have the results' sizes, and any strides. A call
// that refuses its arguments writes nothing.
gemops_status gemops_call_into(const gemops_function* function,
                               const gemops_stream* stream,
                               const gemops_arg* args, size_t arg_count,
                               const DLTensor* outputs, size_t output_count);

// Chooses where a call's results go, once their dtypes and sizes are known.
//
// `provide` is called on the calling thread for each output that is wanted,
// after the arguments have been accepted. `tensor` comes in with what
// gemops_call would allocate, and no data. The provider sets `data`, or
// replaces the whole with a tensor as gemops_call_into takes, and returns 1. If
// it returns 0, the call gives GEMOPS_CANCELLED, and no output is written.
typedef struct gemops_output_provider {
  int (*provide)(void* context, size_t index, DLTensor* tensor);
  void* context;
} gemops_output_provider;

// Calls a function into the tensors that `provider` gives.
gemops_status gemops_call_with_provider(const gemops_function* function,
                                        const gemops_stream* stream,
                                        const gemops_arg* args,
                                        size_t arg_count,
                                        const gemops_output_provider* provider);

// Calls a fused function `call_count` times, in any order. On a GPU, calls that
// are one pointwise pass share launches. `args` and `outputs` have the first
// call's, as for gemops_call_into, then the second's, and so on; their counts
// are those of all the calls.
//
// An output may be an input of its own call. If the memory that it spans meets
// any other argument's, the cause is GEMOPS_CAUSE_OVERLAP. A GPU runs a pass
// step by step until its kernel has been compiled; with `only_if_compiled`, the
// status is GEMOPS_CANCELLED instead. After a refusal, nothing has been
// written.
gemops_status gemops_call_each(const gemops_function* function,
                               const gemops_stream* stream, size_t call_count,
                               const gemops_arg* args, size_t arg_count,
                               const DLTensor* outputs, size_t output_count,
                               int only_if_compiled);

// Independent calls that share launches, such as one op on each tensor of a
// list. Only one thread may use a batch at a time.
typedef struct gemops_batch gemops_batch;

// `stream` must outlive the batch.
gemops_status gemops_batch_create(const gemops_stream* stream,
                                  gemops_batch** batch);
// As gemops_call_with_provider, but a pointwise op, a copy or a fill is only
// checked, and waits for gemops_batch_run. The elements of its tensors must
// last until then. Any other function runs at once.
gemops_status gemops_batch_add(gemops_batch* batch,
                               const gemops_function* function,
                               const gemops_arg* args, size_t arg_count,
                               const gemops_output_provider* provider);
// Runs the calls that have waited; call it once. If one of them would write
// where another reads or writes, none runs, and the cause is
// GEMOPS_CAUSE_OVERLAP.
gemops_status gemops_batch_run(gemops_batch* batch);
void gemops_batch_destroy(gemops_batch* batch);

// Describes the passes over memory that a fused function would make for these
// arguments, a line for each, and runs nothing. `text` lasts until this thread
// calls gemops_explain again. An op gives GEMOPS_INVALID_ARGUMENT.
gemops_status gemops_explain(const gemops_function* function,
                             const gemops_stream* stream,
                             const gemops_arg* args, size_t arg_count,
                             const char** text);

// Waits until the fused functions that have run on a GPU have their own
// kernels, or have failed to get them. No result depends on this.
gemops_status gemops_wait_for_kernels(void);

// Loads the kernels that have been compiled for the stream's GPU, so that a
// graph capture that begins next records them. It never waits: `are_ready`
// becomes 0 if others are still being compiled, and otherwise 1.
gemops_status gemops_load_kernels(const gemops_stream* stream, int* are_ready);

// What has become of the GPU kernels that this process has asked for.
typedef struct gemops_kernel_counts {
  int64_t compiled;
  int64_t cached;  // Found on disk.
  int64_t failed;
  char latest_failure[1024];  // Empty if none has failed.
} gemops_kernel_counts;

// Waits as gemops_wait_for_kernels does, and then fills in `counts`.
gemops_status gemops_count_kernels(gemops_kernel_counts* counts);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // GEMOPS_C_API_H_
