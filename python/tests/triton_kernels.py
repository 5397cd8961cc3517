"""Users' own kernels, for the tests that have a GPU and so Triton."""

import triton
from triton import language as tl


@triton.jit
def clear_later_columns(matrix, columns: tl.constexpr):
    column = tl.arange(0, columns)
    tl.store(matrix + tl.program_id(0) * columns + column, 0, mask=column > 0)
