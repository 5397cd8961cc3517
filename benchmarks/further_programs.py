"""Programs of other kinds than the fifteen, which run when they are named."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.program_parts import (
    Footprint,
    Program,
    Step,
    Wrap,
    by_device,
    random_ids,
    random_model,
    training,
)


class _DiffusionBlock(nn.Module):
    """A transformer's layer whose norms the time step scales and shifts."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.modulation = nn.Linear(width, 6 * width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norm = nn.LayerNorm(width, elementwise_affine=False)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        factors = self.modulation(functional.silu(time))[:, None].chunk(6, -1)
        heads = self.qkv(self.norm(x) * (1 + factors[0]) + factors[1])
        q, k, v = heads.unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v)
        x = x + factors[2] * self.out(mixed.transpose(1, 2).flatten(2))
        hidden = self.up(self.norm(x) * (1 + factors[3]) + factors[4])
        gelu = functional.gelu(hidden, approximate="tanh")
        result: Tensor = x + factors[5] * self.down(gelu)
        return result


def dit_train(device: str, wrap: Wrap) -> Step:
    batch, width, layers = by_device(device, (48, 768, 3), (2, 384, 2))
    blocks = nn.ModuleList(_DiffusionBlock(width) for _ in range(layers)).to(device)

    def loss(clean: Tensor, noise: Tensor, level: Tensor, time: Tensor) -> Tensor:
        x = level.sqrt() * clean + (1 - level).sqrt() * noise
        for block in blocks:
            x = block(x, time)
        return functional.mse_loss(x, noise)

    run = wrap(loss)
    inputs = (
        *torch.randn(2, batch, 256, width, device=device),
        torch.rand(batch, 1, 1, device=device),
        torch.randn(batch, width, device=device),
    )
    return training(blocks, lambda: run(*inputs), autocast=device == "cuda")


class _ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Sequential(
            nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, 1, 1)
        )
        self.second = nn.Sequential(
            nn.GroupNorm(32, outputs), nn.SiLU(), nn.Conv2d(outputs, outputs, 3, 1, 1)
        )
        self.time, self.skip = nn.Linear(256, outputs), nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        hidden = self.first(x) + self.time(time)[..., None, None]
        result: Tensor = self.skip(x) + self.second(hidden)
        return result


class _UNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem, self.head = nn.Conv2d(8, width, 3, 1, 1), nn.Conv2d(width, 8, 1)
        self.shrink = nn.Conv2d(width, width, 3, 2, 1)
        self.down = _ResidualBlock(width, width)
        self.middle = _ResidualBlock(width, 2 * width)
        self.up = _ResidualBlock(3 * width, width)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        fine = self.down(self.stem(x), time)
        coarse = self.middle(self.shrink(fine), time)
        grown = functional.interpolate(coarse, scale_factor=2)
        result: Tensor = self.head(self.up(torch.cat((fine, grown), 1), time))
        return result


def unet_infer(device: str, wrap: Wrap) -> Step:
    batch, width, side = by_device(device, (24, 192, 64), (2, 64, 48))
    dtype = by_device(device, torch.float16, torch.float32)
    run = wrap(_UNet(width).to(device, dtype).eval())
    x = torch.randn(batch, 8, side, side, device=device, dtype=dtype)
    time = torch.randn(batch, 256, device=device, dtype=dtype)
    return torch.no_grad()(lambda: run(x, time))


def unet_train(device: str, wrap: Wrap) -> Step:
    batch, width, side = by_device(device, (24, 128, 64), (2, 64, 32))
    model = _UNet(width).to(device)
    run, time = wrap(model), torch.randn(batch, 256, device=device)
    x, noise = torch.randn(2, batch, 8, side, side, device=device)
    return training(
        model,
        lambda: functional.mse_loss(run(x, time), noise),
        autocast=device == "cuda",
    )


def graph_train(device: str, wrap: Wrap) -> Step:
    """Each node averages its neighbours, with a gate on each edge."""
    count, edges = by_device(device, (120_000, 1_500_000), (10_000, 100_000))
    layers = nn.ModuleList(nn.Linear(96, 96) for _ in range(3)).to(device)

    def loss(x: Tensor, source: Tensor, target: Tensor, labels: Tensor) -> Tensor:
        degree = x.new_zeros(count).index_add(0, target, x.new_ones(edges))
        weight = (degree[source] * degree[target]).clamp(min=1).rsqrt()
        for layer in layers:
            hidden = layer(x)
            messages = hidden[source] * hidden[target].sigmoid() * weight[:, None]
            x = x + torch.zeros_like(hidden).index_add(0, target, messages).relu()
        return functional.cross_entropy(x, labels)

    run = wrap(loss)
    inputs = (
        torch.randn(count, 96, device=device),
        *torch.randint(count, (2, edges), device=device),
        torch.randint(96, (count,), device=device),
    )
    return training(layers, lambda: run(*inputs), autocast=False)


def t5_train(device: str, wrap: Wrap) -> Step:
    kind, layers = transformers.AutoModelForSeq2SeqLM, by_device(device, 2, 1)
    model = random_model(
        kind,
        device,
        torch.float32,
        "t5",
        num_layers=layers,
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=0,
    )
    run, ids = wrap(model), random_ids(device, 32000, [32, 384], [2, 192])
    labels = random_ids(device, 32000, [32, 96], [2, 48])
    return training(
        model,
        lambda: run(ids, labels=labels, use_cache=False).loss,
        autocast=device == "cuda",
    )


def gemma_train(device: str, wrap: Wrap) -> Step:
    width, words = by_device(device, (1152, 131072), (384, 32000))
    model = random_model(
        transformers.AutoModelForCausalLM,
        device,
        torch.bfloat16,
        "gemma2",
        hidden_size=width,
        intermediate_size=6 * width,
        num_hidden_layers=2,
        vocab_size=words,
    )
    run, ids = wrap(model), random_ids(device, 32000, [6, 768], [2, 128])
    return training(
        model, lambda: run(ids, labels=ids, use_cache=False).loss, autocast=False
    )


def image_pipeline(device: str, wrap: Wrap) -> Step:
    def prepare(pixels: Tensor, gain: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        x = (pixels[:, 16:-16, 16:-16].flip(2).float() / 255).pow(1 / 2.2)
        gray = x.mean(-1, keepdim=True)
        x = (gray + gain * (x - gray)).clamp(0, 1)
        return ((x - mean) / spread).permute(0, 3, 1, 2).contiguous().half()

    run, batch = wrap(prepare), by_device(device, 512, 32)
    inputs = (
        torch.randint(256, (batch, 256, 256, 3), device=device, dtype=torch.uint8),
        torch.rand(batch, 1, 1, 1, device=device) + 0.5,
        *(torch.rand(2, 3, device=device) + 0.2),
    )
    return lambda: run(*inputs)


def wave_stencil(device: str, wrap: Wrap) -> Step:
    def advance(now: Tensor, before: Tensor, speed: Tensor) -> Any:
        for _ in range(3):
            inner = now[1:-1, 1:-1]
            around = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2]
            after = 2 * now - before
            after[1:-1, 1:-1] += speed * (around - 4 * inner)
            after[0], after[-1] = 0, 0
            now, before = after, now
        return now, before, (now - before).square().mean()

    run, side = wrap(advance), by_device(device, 6002, 2002)
    now, before = torch.randn(2, side, side, device=device)
    speed = torch.rand(side - 2, side - 2, device=device) / 4
    return lambda: run(now, before, speed)


def gravity(device: str, wrap: Wrap) -> Step:
    def pull(places: Tensor, masses: Tensor) -> Any:
        apart = places[None] - places[:, None]
        inverse = (apart.square().sum(-1) + 1e-3).rsqrt()
        forces = (apart * (masses * inverse**3)[..., None]).sum(1)
        return forces, (masses[:, None] * masses * inverse).sum(), (inverse > 2).sum(1)

    run, count = wrap(pull), by_device(device, 6000, 1500)
    places = torch.randn(count, 3, device=device, dtype=torch.float64)
    masses = torch.rand(count, device=device, dtype=torch.float64)
    return lambda: run(places, masses)


_ALL: dict[Program, Footprint] = {
    t5_train: Footprint(0.6, 4, 6),
    gemma_train: Footprint(1.8, 6, 14),
    unet_train: Footprint(0.2, 2.5, 4),
    dit_train: Footprint(0.7, 2, 3),
    graph_train: Footprint(0.1, 6, 9),
    unet_infer: Footprint(0.1, 1, 1),
    image_pipeline: Footprint(0.1, 0.5, 2),
    wave_stencil: Footprint(0.5, 1, 1),
    gravity: Footprint(0.1, 2, 3),
}
PROGRAMS = {program.__name__: program for program in _ALL}
FOOTPRINTS = {program.__name__: footprint for program, footprint in _ALL.items()}
FORMULAS = ("image_pipeline", "wave_stencil", "gravity")
