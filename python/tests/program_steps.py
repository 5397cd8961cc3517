"""The statements of which random_programs.py builds its programs.

Each is a template. `{v}` is the new variable, `{a}` is the main operand, and the other
placeholders are the properties of `program_operands.Operands`. Every program also has
the arguments `n`, a Python int, and `s`, a Python float.

To keep programs well conditioned, a step that is not smooth, such as a comparison or a
`relu`, reads only exact values: those that have the same bits in every correct
implementation. The norms have a large epsilon, so that a nearly constant row does not
magnify rounding errors.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Family:
    """Templates that need the same of their operands, and promise the same."""

    # How often a step is of this family, relative to the others.
    frequency: int
    templates: tuple[str, ...]
    # "exact": exact operands give an exact result. "rounded": the same, except in
    # 16-bit floats, where docs/pytorch.md lists departures. "approximate": never.
    accuracy: Literal["exact", "rounded", "approximate"] = "approximate"
    operand: Literal["float", "int", "bool"] = "float"
    needs_exact_operands: bool = False
    writes_operand: bool = False
    least_rank: int = 0


ARITHMETIC = Family(
    10,
    (
        "{v} = {a} + {b}",
        "{v} = {b} * {a}",
        "{v} = {a} - {b} * s",
        "{v} = {a} * ({b} + 1)",
        "{v} = 1 - {a}",
        "{v} = {a} * 1",
        "{v} = {a} * s + n / 8",
        "{v} = {a} + (n * 6364136223846793005 + 1) % 1000 / 1000",
        "{v} = {a} * ({a}.numel() / ({a}.numel() + n))",
        "{v} = {a} * {mask}",
        "{v} = {a} * 2\n{v}[..., 1:] += {like}[..., :-1] * s",
        "{v} = {a}.clone()\n{v}[1:, ..., :-1] = ({a} + {b})[:-1, ..., 1:] - 1",
        "{v} = {a} * (torch.arange({a}.numel(), device=device).view({a}.shape) % 3)",
        "{v} = torch._foreach_mul([{a}, {like}], s)[1]",
    ),
    accuracy="rounded",
)

SMOOTH_FUNCTIONS = Family(
    6,
    (
        "{v} = {a}.sigmoid()",
        "{v} = ({a} + {b}).tanh()",
        "{v} = {a}.sin()",
        "{v} = (-{a}.square()).exp()",
        "{v} = ({a} * {a} + 1).log()",
        "{v} = ({a}.pow(2) + 1).rsqrt()",
        "{v} = F.gelu({a})",
        "{v} = F.silu({a}) * {b}",
        "{v} = {b} / ({a} * {a} + 1)",
        "{v} = {a} / n",
        "{v} = {a} * ({mask}.to(torch.uint8) * 200 / 255).pow(0.45)",
        "{v} = torch.add({a}, {b}, alpha=s)",
        "{v} = torch.lerp({a}, {like}, 0.25)",
    ),
)

PIECEWISE_FUNCTIONS = Family(
    4,
    (
        "{v} = {a}.relu()",
        "{v} = {a}.abs()",
        "{v} = {a}.clamp(max=s)",
        "{v} = torch.maximum({a}, {like})",
        "{v} = {a} > 0.25",
        "{v} = {a} <= {like}",
        "{v} = ({a} * 2).to({int_dtype})",
        "{v} = {a}.amax({dim}, keepdim={flag})",
        "{v} = {a}.min({dim}).values",
        "{v} = {a}.argmax({dim})",
        "{v} = {a}.sort(dim={dim}, stable=True).values",
    ),
    accuracy="exact",
    needs_exact_operands=True,
    least_rank=1,
)

VIEWS = Family(
    10,
    (
        "{v} = {a}.transpose({dim}, -1)",
        "{v} = {a}.movedim({dim}, 0)",
        "{v} = {a}[{up_to_dim}1:]",
        "{v} = {a}[{up_to_dim}::2]",
        "{v} = {a}[{up_to_dim}-1]",
        "{v} = {a}.narrow({dim}, n % {size}, 1)",
        "{v} = {a}.unsqueeze({dim})",
        "{v} = {a}.expand(2, *{a}.shape)",
        "{v} = {a}.chunk(2, {dim})[-1]",
        "{v} = {a}.diagonal(0, -2, -1)",
        "{v} = {a}.unfold({dim}, 2, 1)",
        "{v} = {a}.view_as({a})",
        "{v} = {a}.detach()",
        # Whether these are views or copies depends on the layout.
        "{v} = {a}.reshape(-1, {a}.shape[-1])",
        "{v} = {a}.flatten()",
        "{v} = {a}.contiguous()",
    ),
    accuracy="exact",
    least_rank=1,
)

COPIES = Family(
    7,
    (
        "{v} = {a}.clone()",
        "{v} = {a}.to({float_dtype})",
        "{v} = {a}.flip({dim})",
        "{v} = {a}.roll(n - 2, {dim})",
        "{v} = torch.cat([{like}[{up_to_dim}1:], -{a}[{up_to_dim}:1]], {dim})",
        "{v} = torch.stack([{a}, {like}], {dim})",
        "{v} = F.pad({a}, (1, 2))",
        "{v} = F.pad(-{a}[None], (0, 0, 1, n % 2))",
        "{v} = F.pad(-{a}, (0, 0))",
        "{v} = torch.zeros_like({a})",
        "{v} = {a}.masked_fill({mask}, s)",
        "{v} = torch.where({mask}, {a}, {b})",
        "{v} = {a}.index_select({dim}, {repeating_index})",
        "{v} = {a}[{up_to_dim}{repeating_index}]",
        "{v} = {a}.gather({dim}, {gather_index})",
        "{v} = {a}.scatter({dim}, {scatter_index}, s)",
        "{v} = {a}.new_empty_strided(({a}.numel(), 2), (4, 1))\n"
        "{v}[:] = {a}.reshape(-1, 1) * 2",
    ),
    accuracy="exact",
    least_rank=1,
)

REDUCTIONS = Family(
    4,
    (
        "{v} = {a}.sum({dim}, keepdim={flag}) / {size}",
        "{v} = ({a} * {b}).mean({dim}, keepdim={flag})",
        "{v} = {a} - {a}.mean({dim}, keepdim=True)",
        "{v} = {a}.mean()",
        "{v} = ({a}.double() * 2).mean({dim}).to({a}.dtype)",
        "{v} = torch.stack(({a}, {like}, {a} * 2), {dim}).mean({dim})",
        "{v} = {a}.var({dim}, correction=0)",
        "{v} = {a}.logsumexp({dim})",
        "{v} = {a}.cumsum({dim}) / {size}",
    ),
    least_rank=1,
)

NORMS = Family(
    6,
    (
        "{v} = {a}.softmax({dim})",
        "{v} = {a}.masked_fill({mask}, -1e4).softmax(-1)",
        "{v} = {a}.log_softmax({dim}) / 4",
        "{v} = F.layer_norm({a}, {a}.shape[-1:], {row}, {row}, eps=0.5)",
        "{v} = F.rms_norm({a}, {a}.shape[-1:], {row}, eps=0.5)",
        "{v} = {a} * ({a}.pow(2).mean(-1, keepdim=True) + 0.5).rsqrt()",
        "{v} = F.group_norm({a}, 1, eps=0.5)",
        "{v} = F.batch_norm({a}, {statistics}, {affine}, training=True, eps=0.5)",
        "{v} = F.batch_norm({a} + {like}, {statistics}, {affine}, eps=0.5)",
        "normed = F.batch_norm({a}, {statistics}, {affine}, training=True, eps=0.5)\n"
        "{v} = F.silu(normed)",
        "{v} = {a} + F.layer_norm({a} + {row}, {a}.shape[-1:], {row}, eps=0.5).tanh()",
    ),
    least_rank=1,
)

_SCORES = "scores = ({a} + {like}).reshape(-1, {a}.shape[-1])\n"
LOSSES = Family(
    5,
    (
        _SCORES + "{v} = F.cross_entropy(scores, {classes}) / 4",
        _SCORES + "{v} = F.cross_entropy(scores, {classes}, label_smoothing=0.1) / 4",
        _SCORES + "{v} = F.cross_entropy(scores, {classes}, {row}.detach().sigmoid())",
        _SCORES + "logs = scores.log_softmax(1)\n"
        "{v} = F.nll_loss(logs, {classes}, ignore_index=1, reduction='none') / 4",
        "{v} = {a}.log_softmax({dim}).gather({dim}, {gather_index}) / 4",
        "{v} = {a}.flatten().log_softmax(0).gather(0, {scalar_index}) / 4",
        _SCORES + "first = torch.zeros_like(scores[:, :1], dtype=torch.int64)\n"
        "{v} = scores.log_softmax(1).gather(1, first) / 4",
        _SCORES + "{v} = F.cross_entropy(scores, {classes}) / 4 + scores.logsumexp(1)",
        "{v} = F.mse_loss({a}, {like})",
        "{v} = F.smooth_l1_loss({a}, {like}, reduction='none')",
        "{v} = F.binary_cross_entropy_with_logits({a}, {like}.sigmoid())",
    ),
    least_rank=1,
)

MATMULS = Family(
    5,
    (
        "{v} = {a} @ {matrix} / {a}.shape[-1] ** 0.5",
        "{v} = F.linear({a} / {a}.shape[-1], {matrix}.t())",
        "{v} = {a} @ {like}.mT / {a}.shape[-1]",
        "{v} = torch.einsum('...i,i->...', {a}, {row}) / {a}.shape[-1]",
    ),
    least_rank=1,
)

_IMAGE = (
    "image = torch.stack(({a}, {like}, -{a}, {a} * 0.5), -3)\n"
    "image = image.reshape(-1, *image.shape[-3:])\n"
    # These few bits survive TF32.
    "image = (image.detach().clamp(-1, 1) * 4).round() / 4 + (image - image.detach())\n"
    "taps = (torch.arange(144, device=device) % 5 - 2).view(4, 4, 3, 3) / 16\n"
    "taps = taps.to(image.dtype)\n"
    "image = F.conv2d(image, taps, taps[:, 0, 0, 0], padding=1)\n"
)
IMAGES = Family(
    4,
    (
        _IMAGE + "{v} = image.tanh()",
        _IMAGE + "{v} = F.silu(F.group_norm(image, 2, taps[:, 1, 1, 1], eps=0.5))",
        _IMAGE + "{v} = F.interpolate(image * 2, scale_factor=2)[:, 1:]",
        _IMAGE + "{v} = torch.cat((image, image.sin()), 1).mean((2, 3))",
        _IMAGE + "image[:, :2] *= 2\n{v} = F.avg_pool2d(image, 3, 1, 1).flatten(1)",
        _IMAGE + "{v} = F.batch_norm(image, None, None, training=True, eps=0.5).cos()",
    ),
    needs_exact_operands=True,
    least_rank=2,
)


def _attention(mask_statements, options="attn_mask=seen"):
    """Every mask leaves each query a key, as kernels disagree about empty rows.

    The operands are new tensors, since some of PyTorch's GPU kernels end the CUDA
    context on a view that is not aligned.
    """
    return (
        "q = ({a} * 0.5).reshape(1, -1, *{a}.shape[-2:])\n"
        "kv = ({like} * 0.5).reshape(q.shape)\n"
        "seen = torch.ones(q.shape[2], q.shape[2], dtype=torch.bool, device=device)\n"
        f"{mask_statements}\n"
        f"{{v}} = F.scaled_dot_product_attention(q, kv, kv, {options})"
        ".reshape({a}.shape)"
    )


def _decoding(write):
    """A rotated query attends to caches that have just got a new row."""
    keys, values = (
        write.replace("cache", cache).format(row)
        for cache, row in (("keys", "rotated[1]"), ("values", "row"))
    )
    return (
        "keys = torch.cat(({a}, {like}), -1) / 4\n"
        "keys = keys.reshape(1, -1, *keys.shape[-2:])\n"
        "values, row = keys.flip(2), keys[:, :, :1] * 0.5\n"
        "cos, sin = row[:, :1].cos(), row[:, :1].sin()\n"
        "rotated = []\n"
        "for r in (row, -row):\n"
        "    low, high = r.chunk(2, -1)\n"
        "    rotated.append(r * cos + torch.cat((-high, low), -1) * sin)\n"
        "at = torch.arange(1, device=device)\n"
        f"{keys}\n{values}\n"
        "{v} = F.scaled_dot_product_attention(rotated[0], keys, values).flatten(1)"
    )


ATTENTION = Family(
    5,
    (
        _attention("", "is_causal={flag}"),
        _attention(""),
        _attention("seen = seen.tril()"),
        _attention("seen = seen.tril(1)"),
        _attention("seen = {square_mask} | seen.tril().triu()"),
        _attention("seen = torch.where(seen.triu(), 0.0, -torch.inf).to(q.dtype)"),
        _attention("seen[:, 1:] = False"),
        _attention("torch._foreach_zero_([seen[:, 1:]])"),
        _attention("clear_(seen[:, 1:])"),
        _decoding("cache.index_copy_(2, at, {})"),
        _decoding("cache[:, :, at - cache.shape[2]] = {}"),
    ),
    least_rank=2,
)

DRAWS = Family(
    4,
    (
        "{v} = {a} * torch.rand_like({a})",
        "{v} = {a} + torch.randn({a}.shape, dtype={a}.dtype, device=device) / 4",
        "{v} = torch.rand({a}.shape, device=device) < 0.5",
        "{v} = torch.empty_like({a}).uniform_(-1, 1)",
        "{v} = F.dropout({a}, 0.25)",
        "{v} = checkpoint(lambda x: F.dropout(x.sin(), 0.5), {a}, use_reentrant=False)",
        # Nothing uses these, but they move the generator on.
        "torch.rand(7, device=device)",
        "F.dropout({a}, 0.5)",
    ),
)

INTEGER_STEPS = Family(
    2,
    (
        "{v} = ({a} * 3 + n) % 4",
        "{v} = {a} // 2",
        "{v} = {a} * 0.25",
        "{v} = {a} != 1",
        "{v} = ({a} * 3).sum(-1) % 5",
        "{v} = ({a} - 1).amax()",
    ),
    accuracy="exact",
    operand="int",
)

MASK_STEPS = Family(
    2,
    ("{v} = ~{a}", "{v} = {a} & {mask}", "{v} = {a}.any({dim})", "{v} = {a}.sum(-1)"),
    accuracy="exact",
    operand="bool",
    least_rank=1,
)

MASK_WRITES = Family(
    1,
    ("{a}.logical_not_()", "{a}[{up_to_dim}0] = {flag}"),
    accuracy="exact",
    operand="bool",
    writes_operand=True,
    least_rank=1,
)

WRITES = Family(
    16,
    (
        "{a}.add_({b})",
        "{a}.mul_(s)",
        "{a}.add_({a})",
        "{v} = {a}.sub_(0.5)",
        "{a}.copy_({b})",
        "torch.mul({like}, 0.5, out={a})",
        "{a}[{up_to_dim}::2] *= -1",
        "{a}[{up_to_dim}0] = 0.25",
        "{a}[{up_to_dim}1:] = {like}[{up_to_dim}:-1]",
        "{a}[{up_to_dim}n % {size}] = {like}[{up_to_dim}0]",
        "{a}.transpose({dim}, -1)[..., :1].fill_(s)",
        "{a}.masked_fill_({mask}, 0.5)",
        "{a}.index_fill_({dim}, {unique_index}, -1)",
        "{a}.index_copy_({dim}, {unique_index}, {part})",
        "{a}[{up_to_dim}{unique_index}] = {part}",
        "{a}.scatter_({dim}, {scatter_index}, {part})",
        "torch._foreach_mul_([{a}, {second_destination}], s)",
        "torch._foreach_add_([{a}], [{like}])",
        "torch._foreach_zero_([{a}[{up_to_dim}1:]])",
        "clear_({a}[{up_to_dim}:1])",
    ),
    accuracy="rounded",
    writes_operand=True,
    least_rank=1,
)

APPROXIMATE_WRITES = Family(
    5,
    (
        "{a}.tanh_()",
        "{a}.addcmul_({b}, {like}, value=0.5)",
        "{a}.index_add_({dim}, {repeating_index}, {part})",
        "{a}.movedim({dim}, 0).index_put_(\n"
        "    ({repeating_index},), {part}.movedim({dim}, 0), accumulate=True\n"
        ")",
        "{a}.scatter_add_({dim}, {gather_index}, {part})",
    ),
    writes_operand=True,
    least_rank=1,
)

FAMILIES = [each for each in list(globals().values()) if isinstance(each, Family)]


@dataclass(frozen=True)
class Refusal:
    """A last statement, which eager refuses in the call that gets the bad argument.

    Its result is returned, because an index that no result depends on is not checked.
    """

    statement: str
    good_argument: str
    bad_argument: str
    # On a GPU, PyTorch ends the CUDA context at a bad index, and divides by zero.
    is_for_gpus: bool = False
    # Whether it computes in float32 even in a program of float64.
    needs_float32: bool = False


REFUSALS = (
    Refusal(
        "checked = {a}.flatten()[risky] * 2",
        "torch.tensor([0, -1])",
        "torch.tensor([0, 10**6])",
    ),
    Refusal(
        "checked = F.cross_entropy({a}.reshape(1, -1), risky) / 8",
        "torch.tensor([0])",
        "torch.tensor([10**6])",
    ),
    Refusal(
        "checked = ((risky + n) // risky)[1:]",
        "torch.tensor([1, 2, 3])",
        "torch.tensor([0, 2, 3])",
    ),
    Refusal(
        "checked = {a}.mean().expand(3) + risky",
        "torch.ones(3)",
        "torch.ones(4)",
        is_for_gpus=True,
    ),
    Refusal(
        "checked = F.batch_norm({a}.mean().float().expand(2, 3), risky, risky)",
        "torch.ones(3)",
        "torch.ones(3, dtype=torch.float64)",
        needs_float32=True,
    ),
)
