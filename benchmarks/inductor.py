"""torch.compile as a contender."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import torch

from benchmarks.case_file import Case
from benchmarks.torch_cases import Call, make_call, make_operands

# A cat of more inputs than this takes minutes to compile.
_MAX_OPERANDS = 100
# Each holds a CUDA context and a case's operands.
_MAX_WORKERS = 16


def compile_case(case: Case, device: str) -> Call:
    """Returns the case's call, compiled for its shapes alone and run once."""
    if len(case.operands) > _MAX_OPERANDS:
        raise ValueError(f"{len(case.operands)} inputs take too long to compile")
    torch.compiler.reset()
    call: Call = torch.compile(
        make_call(case),
        dynamic=False,
        fullgraph=True,
        # The workers that warm the cache share the GPU, so their timings must
        # not choose among a kernel's configurations.
        options={"autotune_local_cache": False},
    )
    call(*make_operands(case, device))
    return call


def warm_cache(cases: list[Case], device: str) -> None:
    """Fills Inductor's on-disk cache, many cases at a time."""
    # Otherwise each process starts a pool of compilers of its own.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    workers = min(len(os.sched_getaffinity(0)), _MAX_WORKERS)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for case in cases:
            # A failure comes again, and is reported, when the case is timed.
            pool.submit(_compile_and_discard, case, device)


def _compile_and_discard(case: Case, device: str) -> None:
    compile_case(case, device)
