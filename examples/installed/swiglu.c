// An op and a fused function, from C.
//
//   cc swiglu.c $(pkg-config --cflags --libs gemops)

#include <stdio.h>
#include <stdlib.h>

#include "gemops/c_api.h"

static void Check(gemops_status status) {
  if (status == GEMOPS_OK) return;
  fprintf(stderr, "%s\n", gemops_last_error());
  exit(1);
}

int main(void) {
  float values[] = {0, 1, 2, -1, 20, 3};
  int64_t sizes[] = {2, 3};
  const DLTensor x = {.data = values,
                      .device = {kDLCPU, 0},
                      .ndim = 2,
                      .dtype = {kDLFloat, 32, 1},
                      .shape = sizes};

  // x = silu(x) * 2, in place. A null stream is the CPU.
  gemops_function* swiglu;
  Check(gemops_fuse("2\n silu %0\n mul %2 %1", &swiglu));
  const gemops_arg inputs[] = {gemops_tensor(&x), gemops_real(2)};
  Check(gemops_call_into(swiglu, NULL, inputs, 2, &x, 1));
  gemops_function_destroy(swiglu);

  // sum(x, dim=1), into a new tensor.
  gemops_function* sum;
  Check(gemops_find_op("sum", 1, &sum));
  const gemops_arg args[] = {gemops_tensor(&x), gemops_int(1)};
  DLManagedTensorVersioned* result;
  Check(gemops_call(sum, NULL, args, 2, &result, 1));
  const float* sums = result->dl_tensor.data;
  printf("%.3f %.3f\n", sums[0], sums[1]);
  result->deleter(result);
  gemops_function_destroy(sum);
  return 0;
}
