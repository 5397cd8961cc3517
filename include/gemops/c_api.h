// gemops for C, and for any language that can call C: each op of the table, and
// fused functions, on DLPack's tensors. See docs/c-api.md.
//
// Any thread may call any of these, on the same objects too.

#ifndef GEMOPS_C_API_H_
#define GEMOPS_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): they are C's.

// Later versions only add to earlier ones.
#define GEMOPS_API_VERSION 2

// That of the library, which must be at least that of this header.
int gemops_api_version(void);

// The numbers are Abseil's and gRPC's.
typedef enum gemops_status {
  GEMOPS_OK = 0,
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

// The declarations from here to gemops_function are new in version 2.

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
} gemops_arg_kind;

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

// Waits until the fused functions that have run on a GPU have their own
// kernels, or have failed to get them. No result depends on this.
gemops_status gemops_wait_for_kernels(void);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // GEMOPS_C_API_H_
