"""Arguments for any ATen overload, made from its schema."""

import torch

import gemops
from gemops import _core

OPS = gemops.ops()
# Their arguments hang together; test_optimizers.py has them.
OPTIMIZERS = ("_fused_adam_", "_fused_adamw_")


def of_families(*families):
    rows = _core.table()["ops"]
    return {
        op["name"] for op in rows if op["family"] in families and op["serves_pytorch"]
    }


# So do these; test_structured_inputs.py has them.
STRUCTURED = of_families("window") | {
    *("nonzero", "masked_select", "masked_scatter", "repeat_interleave"),
    *("isin", "searchsorted", "bucketize", "bincount"),
    *(
        op
        for op in OPS
        if op.startswith(("_embedding_bag", "_prelu", "binary_cross", "_amp"))
    ),
}
# And these; test_indexing.py has them.
INDEXING = of_families("index", "scan") - STRUCTURED
# And these; test_rows.py has them, and the statistics too.
NORMALIZING = of_families("normalize")
ROW_OPS = NORMALIZING | {
    *("var", "std", "var_mean", "std_mean", "logsumexp", "linalg_vector_norm"),
    *("prod", "nansum", "aminmax", "_foreach_norm", "_foreach_max"),
}
# gemops takes only some calls of these; test_products.py has them.
PRODUCTS = of_families("product")
OVERLOADS = [
    (op, name)
    for op, names in OPS.items()
    for name in names
    if op not in {*OPTIMIZERS, *INDEXING, *NORMALIZING, *PRODUCTS, *STRUCTURED}
]

_BY_NAME = {
    "approximate": "tanh",
    "correction": 1,
    "decimals": 1,
    "eps": 0.25,
    "is_result": False,
    "max": 6.5,
    "max_val": 6.5,
    "end": 9,
    "pad": [1, 2],
    "reduction": 0,
}


def find(name):
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def takes_ints(op):
    return op.startswith("bitwise_")


def make_arguments(op, overload, tensor):
    """Returns the positional and keyword arguments, without those of `out`.

    Each call of `tensor` gives a new one, whose last dim has an even size.
    """
    number = 2 if takes_ints(op) else 2.5
    by_type = {
        "Tensor": tensor,
        "List[Tensor]": lambda: [tensor(), tensor()],
        "List[number]": lambda: [number, 3],
        "number": lambda: number,
        "float": lambda: number,
        "int": lambda: -1,
        "List[int]": lambda: [-1],
        "bool": lambda: True,
        "str": lambda: "floor",
        "ScalarType": lambda: torch.float64,
    }

    def make(name, kind):
        if kind != "Tensor":
            return _BY_NAME[name] if name in _BY_NAME else by_type[kind]()
        made = tensor()
        if name in ("condition", "mask"):
            return made.real > 5 if made.is_complex() else made > 5
        if name == "scalars":
            return torch.tensor([number, 3])
        if name == "value" or (name == "other" and op.startswith("_foreach_")):
            return made.new_full((), 3)
        if name == "grad_output" and op == "glu_backward":
            return made.chunk(2, -1)[0]
        return made

    args, kwargs = [], {}
    for argument in overload._schema.arguments:
        kind = argument.real_type
        if isinstance(kind, torch.OptionalType):
            kind = kind.getElementType()
        if not argument.kwarg_only:
            args.append(make(argument.name, str(kind)))
        elif not argument.is_out:
            kwargs[argument.name] = make(argument.name, str(kind))
    if op == "log_sigmoid_backward" and args[1].is_floating_point():
        args[2] = (-args[1].abs()).exp().contiguous()  # As the CPU's forward has it.
    return args, kwargs
