#!/usr/bin/env python3
"""Times an AdamW step over 100 million float32 parameters, with and without gemops."""

import statistics
import time

import torch

import gemops

# Each layer of a transformer of width 768, with its biases and norms.
LAYER = [(2304, 768), (768, 768), (3072, 768), (768, 3072), (2304,), (3072,)] + [
    (768,)
] * 6
SHAPES = [(19531, 768), *LAYER * 12]
ROUNDS = 7


def milliseconds(optimizer: torch.optim.Optimizer, device: str) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    optimizer.step()
    synchronize()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    print("| Device | Form | PyTorch, ms | gemops, ms |\n|---|---|--:|--:|")
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        parameters = [torch.nn.Parameter(torch.randn(s, device=device)) for s in SHAPES]
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        for form, fused in (("default", None), ("fused", True)):
            optimizer = torch.optim.AdamW(parameters, fused=fused)
            theirs, ours = [], []
            for _ in range(ROUNDS):
                theirs.append(milliseconds(optimizer, device))
                with gemops.use():
                    ours.append(milliseconds(optimizer, device))
            times = (f"{statistics.median(each):.2f}" for each in (theirs, ours))
            print(f"| {device} | {form} |", " | ".join(times), "|")
    if gemops.fallback_reasons():
        raise SystemExit(f"gemops fell back: {gemops.fallback_reasons()}")


if __name__ == "__main__":
    main()
