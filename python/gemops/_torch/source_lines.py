"""Finds the lines of the user's program behind a graph's nodes and its breaks."""

import contextlib
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from traceback import FrameSummary
from typing import Any

import torch
from torch.fx import Node

_NOT_THE_USERS = (
    f"{Path(torch.__file__).parent}/",
    f"{Path(__file__).parents[1]}/",
    contextlib.__file__,
)
_FRAME = re.compile(r'^ *File "(.*)", line (\d+), in ', re.MULTILINE)


def of_node(node: Node) -> str:
    """Such as "model.py:41", or "". A backward node has its forward node's line."""
    return _innermost(_FRAME.findall(node.meta.get("stack_trace") or ""))


def of_stack(frames: Iterable[FrameSummary]) -> str:
    return _innermost([(each.filename, each.lineno) for each in frames])


def _innermost(frames: list[tuple[str, Any]]) -> str:
    """Prefers a frame outside PyTorch, which a compiled optimizer does not have."""
    own = [each for each in frames if not each[0].startswith(_NOT_THE_USERS)]
    if not frames:
        return ""
    file, line = (own or frames)[-1]
    return f"{Path(file).name}:{line}"


def graph_breaks() -> dict[str, str]:
    """The cause of the break at each line where Dynamo has ended a graph early."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    breaks: dict[str, str] = {}
    for each in dynamo.graph_break_reasons if dynamo else ():
        breaks.setdefault(*of_break(each))
    return breaks


def of_break(reason: Any) -> tuple[str, str]:
    """The line and the cause of one of Dynamo's GraphCompileReasons."""
    cause = str(reason.reason).strip().partition("\n")[0]
    if cause.startswith("generic_jump"):
        cause = "A branch depends on a tensor's values"
    return of_stack(reason.user_stack) or "an unknown line", cause
