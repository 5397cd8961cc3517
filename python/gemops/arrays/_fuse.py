"""Chains of ops that pass over memory once."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gemops import _nvrtc
from gemops.arrays import _folding
from gemops.arrays._symbol import Recording, Symbol


def fuse(body: Callable[..., Symbol | Sequence[Symbol]]) -> Callable[..., Any]:
    """Records `body`, and returns a function that runs it fused.

    `body` is called once, with a `Symbol` for each of its parameters, and returns
    one or a tuple of them. The function takes arrays of any dtypes, sizes and
    layouts, or numbers; and like an op, `out=` and `stream=`.
    """
    declared = inspect.signature(body).parameters.values()
    for each in declared:
        if each.kind > each.POSITIONAL_OR_KEYWORD or each.default is not each.empty:
            raise TypeError(f"fuse() takes only plain parameters, not {each}")
    recording = Recording(len(declared))
    returned = body(*recording.inputs)
    results: Sequence[Any]
    results = returned if isinstance(returned, tuple | list) else [returned]
    if not results or not all(isinstance(each, Symbol) for each in results):
        raise TypeError(f"a fused function must return its values, not {returned!r}")

    _nvrtc.load()
    name = getattr(body, "__name__", "fused")
    folding = _folding.Folding(name, recording, results, results is returned)
    function = folding.whole_function([each.name for each in declared])
    # This comes first, since `body` may have another fused function's attributes.
    functools.update_wrapper(function, body)
    function._trace = body
    function._on_numbers = folding.run
    return function
