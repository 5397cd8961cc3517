"""Gives functions the signatures, docstrings and errors that users see."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gemops import _core
from gemops.arrays import _ops, _refusals
from gemops.arrays._summaries import summary

_Function = Callable[..., Any]
_Parameter = inspect.Parameter

# The table's row for each op. That of `max` and `min` is the one along a dim.
_ROWS = {op["name"]: op for op in _core.table()["ops"]}


class _NotGiven:
    """In a signature, the default of a parameter that has no one value for it."""

    def __repr__(self) -> str:
        return "..."


NOT_GIVEN = _NotGiven()


class Function:
    """Calls `function`, with errors that name a dtype or suggest one of `keywords`.

    Like a built-in function, it gets no `self` as a class's attribute.
    """

    # Unlike its __dict__, functools.wraps() does not copy these.
    __slots__ = ("__dict__", "__weakref__", "_function", "_keywords")

    def __init__(self, name: str, function: _Function, keywords: Sequence[str]) -> None:
        self.__name__ = self.__qualname__ = name
        self._function = function
        self._keywords = keywords

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._function(*args, **kwargs)
        except NotImplementedError:
            _refusals.check_dtypes([*args, *kwargs.values()])
            raise
        except TypeError:
            if self._keywords:
                _check_keywords(self.__name__, kwargs, self._keywords)
            raise

    def __get__(self, instance: object, owner: object = None) -> "Function":
        """With this, help() takes it for a function and shows its signature."""
        return self

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<gemops function {self.__name__}>"


def publish(
    name: str, function: _Function, signature: inspect.Signature, doc: str
) -> _Function:
    """`function` as the package's attribute `name`."""
    public = Function(name, function, list(signature.parameters))
    vars(public).update(
        __module__="gemops.arrays", __doc__=doc, __signature__=signature
    )
    return public


def op(name: str) -> _Function:
    """An op with the table's own parameters."""
    return publish(name, getattr(_ops, name), signature_of(name), doc_of(name))


def signature_of(
    name: str,
    defaults: Mapping[str, object] | None = None,
    keywords: Sequence[inspect.Parameter] = (),
) -> inspect.Signature:
    """An op's signature, with further `defaults` and `keywords`."""
    parameters: list[inspect.Parameter] = []
    for each in _ROWS[name]["parameters"]:
        default: object = None if each["has_default"] else _Parameter.empty
        default = (defaults or {}).get(each["name"], default)
        follows_optional = parameters and parameters[-1].default is not _Parameter.empty
        if default is _Parameter.empty and follows_optional:
            # Python has no required parameter after an optional one.
            default = NOT_GIVEN
        kind = _Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(_Parameter(each["name"], kind, default=default))
    return with_options([*parameters, *keywords])


def with_options(parameters: Sequence[inspect.Parameter]) -> inspect.Signature:
    """A signature that ends with `out` and `stream`."""
    options = [keyword(name, None) for name in ("out", "stream")]
    return inspect.Signature([*parameters, *options])


def keyword(name: str, default: object) -> inspect.Parameter:
    return _Parameter(name, _Parameter.KEYWORD_ONLY, default=default)


def doc_of(name: str) -> str:
    row = _ROWS[name]
    lines = [summary(name), "", f"Dtypes: {', '.join(row['dtypes'])}."]
    if row["ints_become_floats"]:
        lines[-1] += " Others become float32."
    if row["outputs"] > 1 and name not in ("max", "min"):
        lines.append(f"Returns a tuple of {row['outputs']} arrays.")
    return "\n".join(lines)


def _check_keywords(
    name: str, given: Mapping[str, object], known: Sequence[str]
) -> None:
    for each in given:
        if each not in known:
            hint = _refusals.suggestion(each, known) or f". It has {', '.join(known)}"
            raise TypeError(f"{name}() has no parameter {each!r}{hint}") from None
