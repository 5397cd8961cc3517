"""Five programs as a user of NumPy writes them, with nothing of gemops in them."""

from collections.abc import Callable
from typing import Any

import numpy as np


def heat_step(u, alpha=0.2):
    new = u.copy()
    new[1:-1, 1:-1] += alpha * (
        u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    )
    return new


def pairwise_distances(a, b):
    difference = a[:, None, :] - b[None, :, :]
    return np.sqrt((difference**2).sum(axis=-1))


def call_price(z, spot=100.0, strike=105.0, rate=0.05, sigma=0.2, years=1.0):
    drift = (rate - 0.5 * sigma**2) * years
    final = spot * np.exp(drift + sigma * np.sqrt(years) * z)
    payoff = np.maximum(final - strike, 0)
    return np.exp(-rate * years) * payoff.mean()


def sobel(image):
    p = image.astype(np.float32)
    gx = (p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:]) - (
        p[:-2, :-2] + 2 * p[1:-1, :-2] + p[2:, :-2]
    )
    gy = (p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:]) - (
        p[:-2, :-2] + 2 * p[:-2, 1:-1] + p[:-2, 2:]
    )
    return np.clip(np.sqrt(gx**2 + gy**2), 0, 255).astype(np.uint8)


def standardize(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def inputs(side: int) -> dict[Callable[..., Any], tuple[Any, ...]]:
    """Each program's arguments, of which it makes about `side` squared elements."""
    rng = np.random.default_rng(0)
    return {
        heat_step: (rng.random((side, side)),),
        pairwise_distances: (rng.random((side, 3)), rng.random((side, 3))),
        call_price: (rng.standard_normal(side * side),),
        sobel: (rng.integers(0, 256, (side, side), np.uint8),),
        standardize: (rng.normal(5, 3, (side * side // 64, 64)),),
    }
