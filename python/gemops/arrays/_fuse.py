"""Chains of ops that pass over memory once."""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol, cast, overload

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
    and gemops's ops, it is recorded here, for all dtypes and sizes, and follows
    PyTorch's promotion. If it uses any of NumPy's spellings, or with `like_numpy`, it
    follows NumPy throughout. It is recorded again if what it reads may have changed.

    The function's `explain(...)` says which passes over memory a call would make.
    """
    if body is None:
        return functools.partial(fuse, like_numpy=like_numpy)
    _nvrtc.load()
    declared = inspect.signature(body).parameters
    is_plain = all(
        each.kind <= each.POSITIONAL_OR_KEYWORD and each.default is each.empty
        for each in declared.values()
    )
    outside = _guards.Outside(body)
    on_arrays = _recorded_on_arrays(body, outside, set(declared))
    # The trial call would use up random numbers, and so change a seeded program's.
    if is_plain and not (like_numpy or outside.draws):
        of_ops = _FunctionOfOps(body, list(declared), outside, on_arrays)
        if (version := of_ops.as_version()) is not None:
            return _finished(body, version, [*declared, "out", "stream"])
    # Python itself checks the keywords, when it calls `body`.
    return _finished(body, on_arrays, [])


class _Version(NamedTuple):
    """What runs a function, for as long as it records the same steps."""

    call: _Body
    explain: Callable[..., str]


class _FunctionOfOps:
    """Records a function without arrays, and again when what it reads has changed."""

    def __init__(
        self,
        body: _Body,
        parameters: list[str],
        outside: _guards.Outside,
        on_arrays: _Version,
    ) -> None:
        self._body = body
        self._parameters = parameters
        self._on_arrays = on_arrays
        # The latest version by its steps, which a new recording often repeats.
        self._versions: dict[Hashable, _Version] = {}
        self._latest = outside, self._record()

    def as_version(self) -> _Version | None:
        """None if the function uses NumPy's spellings."""
        outside, version = self._latest
        if version is self._on_arrays:
            return None
        return version if outside.is_fixed() else _Version(self._call, self._explain)

    def _call(self, /, *args: object, **kwargs: object) -> object:
        outside, version = self._latest
        if outside.key is None or outside.now() is not outside:
            # Inside another function, `body` is called in any case, and once is enough.
            is_inside = list(symbols_in([*args, *kwargs.values()]))
            version = version if is_inside else self._renewed()
        return version.call(*args, **kwargs)

    def _explain(self, /, *args: object, **kwargs: object) -> str:
        return self._renewed().explain(*args, **kwargs)

    def _renewed(self) -> _Version:
        self._latest = latest = self._latest[0].now(), self._record()
        return latest[1]

    def _record(self) -> _Version:
        recording = Recording(len(self._parameters))
        try:
            returned = self._body(*recording.inputs)
        except Exception:
            if not recording.needs_arrays:
                raise
        if recording.needs_arrays:
            return self._on_arrays
        results: Sequence[Any]
        results = returned if isinstance(returned, tuple | list) else [returned]
        if not results or not all(isinstance(each, Symbol) for each in results):
            raise TypeError(
                f"a fused function must return its values, not {returned!r}. To have "
                "`+=` write to an argument, use fuse(like_numpy=True)"
            )
        is_tuple = results is returned
        operators = (each.operator for each in recording.steps)
        key = (recording.text(results), is_tuple, *operators)
        if (version := self._versions.get(key)) is None:
            version = _version_of_steps(self._body, recording, results, is_tuple)
            self._versions = {key: version}
        return version


def _version_of_steps(
    body: _Body, recording: Recording, results: Sequence[Symbol], is_tuple: bool
) -> _Version:
    signature = inspect.signature(body)
    name = getattr(body, "__name__", "fused")
    folding = _folding.Folding(name, recording, results, is_tuple)
    function = folding.whole_function(list(signature.parameters))
    function._trace = functools.partial(_inline, body)
    function._on_numbers = folding.run

    def explain(*args: object, **kwargs: object) -> str:
        return folding.explain(signature.bind(*args, **kwargs).args)

    return _Version(function, explain)


def _inline(body: _Body, *arguments: object) -> object:
    """Records `body` inside another function, with the promotion that it has alone."""
    recording = next(symbols_in(arguments))._recording
    follows_numpy, recording.follows_numpy = recording.follows_numpy, False
    try:
        return body(*arguments)
    finally:
        recording.follows_numpy = follows_numpy


def _recorded_on_arrays(
    body: _Body, outside: _guards.Outside, parameters: set[str]
) -> _Version:
    function = NumPyFunction(body, outside)

    def call(*args: object, **kwargs: object) -> object:
        # The function's own parameters may have these names.
        out = None if "out" in parameters else kwargs.pop("out", None)
        stream = None if "stream" in parameters else kwargs.pop("stream", None)
        return function.call(args, kwargs, out, stream)

    def explain(*args: object, **kwargs: object) -> str:
        return function.explain(args, kwargs)

    return _Version(call, explain)


def _finished(body: _Body, version: _Version, keywords: list[str]) -> Fused:
    function = _public.Function("fused", version.call, keywords)
    # This comes first, since `body` may have another fused function's attributes.
    functools.update_wrapper(function, body)
    vars(function)["explain"] = version.explain
    return cast(Fused, function)
