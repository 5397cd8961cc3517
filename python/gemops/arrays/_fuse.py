"""Chains of ops that pass over memory once."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast, overload

from gemops import _nvrtc
from gemops.arrays import _folding, _guards, _public
from gemops.arrays._numpy_fuse import NumPyFunction
from gemops.arrays._symbol import Recording, Symbol, symbols_in

_Body = Callable[..., Any]


class Fused(Protocol):
    """What `fuse` returns."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """A line for each pass over memory of a call with these arguments."""


@overload
def fuse(body: _Body, *, like_numpy: bool = False) -> Fused: ...
@overload
def fuse(*, like_numpy: bool = False) -> Callable[[_Body], Fused]: ...
def fuse(body: _Body | None = None, *, like_numpy: bool = False) -> Any:
    """Returns a function that runs `body` fused. It also takes `out=` and `stream=`.

    `body` gets a `Symbol` for each array. If it has only plain parameters, operators
    and gemops's ops, it is recorded once, here, and follows PyTorch's promotion. If it
    uses any of NumPy's spellings, or with `like_numpy`, it follows NumPy throughout.

    The function's `explain(...)` says which passes over memory a call would make.
    """
    if body is None:
        return functools.partial(fuse, like_numpy=like_numpy)
    _nvrtc.load()
    declared = list(inspect.signature(body).parameters.values())
    is_plain = all(
        each.kind <= each.POSITIONAL_OR_KEYWORD and each.default is each.empty
        for each in declared
    )
    if is_plain and not like_numpy:
        recording = Recording(len(declared))
        try:
            returned = body(*recording.inputs)
        except Exception:
            if not recording.needs_arrays:
                raise
        if not recording.needs_arrays:
            return _recorded_once(body, recording, returned)
    return _recorded_on_arrays(body, {each.name for each in declared})


def _recorded_once(body: _Body, recording: Recording, returned: Any) -> Fused:
    results: Sequence[Any]
    results = returned if isinstance(returned, tuple | list) else [returned]
    if not results or not all(isinstance(each, Symbol) for each in results):
        raise TypeError(f"a fused function must return its values, not {returned!r}")
    signature = inspect.signature(body)
    name = getattr(body, "__name__", "fused")
    folding = _folding.Folding(name, recording, results, results is returned)
    function = folding.whole_function(list(signature.parameters))
    function._trace = functools.partial(_inline, body)
    function._on_numbers = folding.run

    def explain(*args: object, **kwargs: object) -> str:
        return folding.explain(signature.bind(*args, **kwargs).args)

    return _finished(function, body, [*signature.parameters, "out", "stream"], explain)


def _inline(body: _Body, *arguments: object) -> object:
    """Records `body` inside another function, with the promotion that it has alone."""
    recording = next(symbols_in(arguments))._recording
    follows_numpy, recording.follows_numpy = recording.follows_numpy, False
    try:
        return body(*arguments)
    finally:
        recording.follows_numpy = follows_numpy


def _recorded_on_arrays(body: _Body, parameters: set[str]) -> Fused:
    function = NumPyFunction(body, _guards.outer_key(body))

    def call(*args: object, **kwargs: object) -> object:
        # The function's own parameters may have these names.
        out = None if "out" in parameters else kwargs.pop("out", None)
        stream = None if "stream" in parameters else kwargs.pop("stream", None)
        return function.call(args, kwargs, out, stream)

    def explain(*args: object, **kwargs: object) -> str:
        return function.explain(args, kwargs)

    # Python itself checks the keywords, when it calls `body`.
    return _finished(call, body, [], explain)


def _finished(
    call: _Body, body: _Body, keywords: list[str], explain: Callable[..., str]
) -> Fused:
    function = _public.Function("fused", call, keywords)
    # This comes first, since `body` may have another fused function's attributes.
    functools.update_wrapper(function, body)
    vars(function)["explain"] = explain
    return cast(Fused, function)
