"""What a user can do about a costly call in a compiled graph."""

from torch.fx import Node

from gemops._torch import traffic
from gemops._torch.backend import aliases, nodes
from gemops._torch.backend.steps import NO_SUCH_STEP, Step

_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "dot")
_PRODUCT_FAMILIES = ("convolution", "attention", "_mm")
_COMPUTED_WEIGHT = "its weight is computed"

# With these in its reason, an op would be no faster in a group.
_ALREADY_BEST = ("its own kernel", "no neighbour", "a CPU loads")
# The first whose key is part of the reason applies.
_BY_REASON = {
    "devices": "Create the tensor on the device that uses it, or move it only once.",
    "gemops has no torch.complex": "Keep the real and imaginary parts in real tensors.",
    "gemops has no": "Convert the tensor to float32, a half or a signed int, earlier.",
    "changing sizes": "If the sizes take few values, compile with dynamic=False.",
    "not row-major": "Make its operands contiguous where they are first computed.",
    "rows are not dense": "Reduce along a contiguous last dim, in float32 or a half.",
    "not along the last": "Normalize along the last dim alone.",
    "a mask, or several": "Use torch.where for a mask, or one tensor of positions.",
    "no epsilon": "Pass eps.",
    "default dtype": "Leave torch.set_default_dtype at float32.",
    "pins memory": "Pin the tensor outside the compiled function.",
    _COMPUTED_WEIGHT: "Compute the weight once, outside the compiled function.",
}
_BY_OP = {
    "max": "Use amax, which fuses, if you need only the values.",
    "min": "Use amin, which fuses, if you need only the values.",
}
_OTHERWISE = "Write it with pointwise ops, sums and means if you can, as those fuse."
_MOVING_STEPS = ("copy", "cat", "stack")


def why_harmless(node: Node, reason: str) -> str | None:
    """Why fusing the op would save little or nothing, if that is so."""
    if aliases.is_view(node):
        return "it is a view, which moves no data"
    name = op_name(node)
    is_product = name in _PRODUCTS or any(each in name for each in _PRODUCT_FAMILIES)
    if not (is_product and nodes.is_built_in(node)) or reason == _COMPUTED_WEIGHT:
        return None
    tuned = "PyTorch has a tuned kernel for it"
    return tuned if reason == NO_SUCH_STEP else f"{reason}, and {tuned}"


def for_op(node: Node, reason: str) -> str:
    """Empty if fusing would not be faster, or if no fusible ops can do the work."""
    if any(each in reason for each in _ALREADY_BEST):
        return ""
    if reason == NO_SUCH_STEP and traffic.depends_on_data(op_name(node)):
        return ""
    fitting = (text for key, text in _BY_REASON.items() if key in reason)
    return next(fitting, _BY_OP.get(op_name(node), _OTHERWISE))


def for_group(computing: list[Step]) -> str:
    """Empty unless the group moves data and computes nothing."""
    if not all(step.op in _MOVING_STEPS for step in computing):
        return ""
    return (
        "It only copies. Make the tensor in the layout and dtype that its reader needs."
    )


def op_name(node: Node) -> str:
    """Such as "mm" for aten.mm.default."""
    return getattr(node.target, "__name__", "").partition(".")[0]
