"""Prints the time of one call on a 64 x 64 float32 tensor, with and without gemops.

The two take turns, so that a change in the machine's speed reaches both alike.
"""

import statistics
import time
import timeit

import torch

import gemops

CALLS = (
    "x / y",
    "x / 3",
    "x.div_(ones)",
    "torch.div(x, y, out=out)",
    "x.div(y, rounding_mode='trunc')",
    "x // y",
    "x % y",
    "x.fmod(y)",
    "x + y",
    "x - y",
    "x * y",
    "x.maximum(y)",
    "x.minimum(y)",
    "-x",
    "x.abs()",
    "x.reciprocal()",
    "x.sqrt()",
    "x.rsqrt()",
    "x.exp()",
    "x.count_nonzero()",
    "x.count_nonzero(1)",
    "x.max()",
    "x.max(0)",
    "x.max(1)",
    "x.mean()",
    "x.mean(0)",
    "x.mean(1)",
    "x.sum()",
    "x.sum(1)",
    "x.min()",
    "x.min(1)",
    "x.amax(1)",
    "x.amin(1)",
    "x.argmax(1)",
    "x.argmin(1)",
    "x.any()",
    "x.all()",
    "torch.cat((x, y))",
    "torch.cat((x, y), 1)",
    "torch.stack((x, y))",
)
ROUNDS = 31
CALLS_PER_ROUND = 500


def microseconds_per_call(timer: timeit.Timer, device: str) -> float:
    """Includes waiting for the device, so that a slow kernel cannot hide."""
    synchronize = torch.get_device_module(device).synchronize
    timer.timeit(CALLS_PER_ROUND // 10)
    synchronize()
    start = time.perf_counter()
    timer.timeit(CALLS_PER_ROUND)
    synchronize()
    return (time.perf_counter() - start) / CALLS_PER_ROUND * 1e6


def compare(call: str, device: str) -> tuple[float, float]:
    """Returns PyTorch's median time, and ours."""
    x, y, out = (torch.rand(64, 64, device=device) + 0.5 for _ in range(3))
    names = {"torch": torch, "x": x, "y": y, "out": out, "ones": torch.ones_like(x)}
    timer = timeit.Timer(call, globals=names)
    theirs, ours = [], []
    gemops.reset_stats()
    for _ in range(ROUNDS):
        theirs.append(microseconds_per_call(timer, device))
        with gemops.use():
            ours.append(microseconds_per_call(timer, device))
    if not gemops.stats() or gemops.fallback_reasons():
        raise SystemExit(f"gemops did not run {call}: {gemops.fallback_reasons()}")
    return statistics.median(theirs), statistics.median(ours)


def main() -> None:
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        print(f"| {device}, in µs | PyTorch {torch.__version__} | gemops | Ratio |")
        print("|---|---|---|---|")
        for call in CALLS:
            theirs, ours = compare(call, device)
            print(f"| `{call}` | {theirs:.2f} | {ours:.2f} | {ours / theirs:.2f} |")
        print()


if __name__ == "__main__":
    main()
