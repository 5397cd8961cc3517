"""A language model that generates tokens, in a contender's process."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch.autograd import DeviceType

import gemops
from benchmarks import language_models
from benchmarks.contenders import Contender
from benchmarks.methods import warm_heap
from benchmarks.torch_device import time_on_device
from benchmarks.warm_up import warm_up, without_spinning


class Generation(NamedTuple):
    shape: str
    weights: str
    batch: int
    # The rest are numbers of tokens.
    prompt: int
    short: int
    long: int


class _Prepared(NamedTuple):
    # The short generation and the long one. Each returns its seconds.
    short: Callable[[], float]
    long: Callable[[], float]
    bytes_per_token: int


_prepared: list[_Prepared] = []


@without_spinning()
def prepare(generation: Generation, device: str, contender: Contender) -> None:
    warm_heap()
    if contender.on_gemops:
        gemops.enable()
    model = language_models.build(generation.shape, device, generation.weights)
    sizes = generation.batch, generation.prompt
    ids = torch.randint(model.config.vocab_size, sizes, device=device)
    torch.cuda.empty_cache()
    short, long = (
        functools.partial(
            model.generate,
            ids,
            attention_mask=torch.ones_like(ids),
            min_new_tokens=count,
            max_new_tokens=count,
            do_sample=False,
            pad_token_id=0,
            **_arguments_of(contender),
        )
        for count in (generation.short, generation.long)
    )
    # The long one comes first. A static cache then keeps that length, so the short
    # one does not compile again.
    warm_up(lambda: (long(), short()), device, steps=2)
    # The cache counts as it is halfway through the timed tokens.
    length = generation.prompt + (generation.short + generation.long) // 2
    cache_bytes = generation.batch * language_models.cache_bytes(model, length)
    _prepared[:] = [
        _Prepared(
            functools.partial(time_on_device, short, device),
            functools.partial(time_on_device, long, device),
            language_models.weight_bytes(model) + cache_bytes,
        )
    ]


def bytes_per_token() -> int:
    return _prepared[0].bytes_per_token


def time_extra_tokens() -> float:
    """Returns the seconds by which the long generation outlasts the short one."""
    short, long, _ = _prepared[0]
    short()  # Spares the timed ones the cost of taking turns.
    return long() - short()


def profile_extra_tokens(device: str) -> list[tuple[str, int, float]]:
    """Returns what only the long generation runs: names, counts and microseconds.

    On a GPU these are kernels and copies, and on the CPU ops.
    """
    kind = device.upper()
    counts: Counter[str] = Counter()
    times: dict[str, float] = {}
    for sign, generate in ((-1, _prepared[0].short), (1, _prepared[0].long)):
        activity = getattr(torch.profiler.ProfilerActivity, kind)
        with torch.profiler.profile(activities=[activity]) as profile:
            generate()
        for each in profile.key_averages():
            if each.device_type == getattr(DeviceType, kind):
                on_gpu = device == "cuda"
                time = (
                    each.self_device_time_total if on_gpu else each.self_cpu_time_total
                )
                counts[each.key] += sign * each.count
                times[each.key] = times.get(each.key, 0) + sign * time
    extra = [(name, count, times[name]) for name, count in counts.items() if count > 0]
    return sorted(extra, key=lambda each: -each[2])


def _arguments_of(contender: Contender) -> dict[str, object]:
    if contender.has_own_loop:
        return {"custom_generate": gemops.generate}
    if contender.backend is None:
        return {}
    # Its mode is reduce-overhead by default, for both back ends.
    config: Any = transformers.CompileConfig(backend=contender.backend)
    config._compile_all_devices = True  # Or it would not compile on a CPU.
    return {"cache_implementation": "static", "compile_config": config}
