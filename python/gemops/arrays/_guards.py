"""Decides when a function would record the same steps as in an earlier call."""

import dis
import functools
import sys
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from gemops import _core
from gemops.arrays import _numbers, _public
from gemops.arrays._symbol import word_of

# Modules whose functions give the same results whenever they are called.
_PURE_MODULES = ("numpy", "math", "gemops.arrays")
# Except for these of their attributes.
_IMPURE_ATTRIBUTES = {"fromfile", "genfromtxt", "load", "loadtxt", "memmap", "random"}
_PURE_BUILTINS = {
    *("abs", "all", "any", "bool", "divmod", "enumerate", "float", "int", "len"),
    *("isinstance", "list", "map", "max", "min", "pow", "range", "reversed", "round"),
    *("slice", "sorted", "sum", "tuple", "zip", "TypeError", "ValueError"),
}
_SIDE_EFFECTS = ("IMPORT_NAME", "LOAD_BUILD_CLASS", "STORE_ATTR", "STORE_GLOBAL")
# The attributes of an array that say nothing about its elements.
_LAYOUT_ATTRIBUTES = {"dtype", "ndim", "shape", "size"}
# The value of a variable that has none.
_UNSET = object()


class MayChangeError(Exception):
    """A value may differ in the next call, in a way that no key would show."""


def key_of(value: Any) -> Hashable:
    """What tells a number, a word or the like from any other."""
    if value is None or type(value) in (bool, int, str):
        return type(value), value
    if type(value) is float or _numbers.is_numpy_scalar(value):
        return type(value), repr(value)  # As 0.0 == -0.0, and NaN equals nothing.
    if type(value) is tuple:
        return tuple(map(key_of, value))
    if "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].dtype):
        return type(value), value.str
    if _is_pure_module(value) or _is_constant(value):
        return id(value)
    raise MayChangeError


def _is_pure_module(value: object) -> bool:
    return isinstance(value, types.ModuleType) and value.__name__ in _PURE_MODULES


def _is_constant(value: Any) -> bool:
    """Whether it is a built-in type, a pure module's function, or a library's dtype."""
    if isinstance(value, type) and value.__module__ in ("builtins", "numpy"):
        return True
    if isinstance(value, type) or type(value).__name__ == "dtype":
        is_librarys = value.__class__.__module__.startswith(("torch", "jax"))
        return is_librarys and word_of(value) in _core.table()["dtypes"]
    name = getattr(value, "__name__", None) if callable(value) else None
    return name not in _IMPURE_ATTRIBUTES and any(
        vars(sys.modules[each]).get(str(name)) is value
        for each in _PURE_MODULES
        if each in sys.modules
    )


class Outside:
    """What a function reads beside its arguments, as it was when this was made.

    That is its defaults, its globals and closure, the attributes that it names on
    those, as in `config.dt`, and the same for the functions among them.
    """

    def __init__(self, body: Callable[..., object] | None) -> None:
        """None stands for a function that is known to read nothing."""
        self._body = body
        # How to read each variable or attribute again, and what it held.
        self._watched: dict[Hashable, tuple[Callable[[], object], object]] = {}
        self._keys: list[Hashable] = []
        self._followed: set[object] = set()
        # The values that may change although no variable does, such as arrays.
        self.mutables: list[Any] = []
        self._is_repeatable = True
        # Whether the function names NumPy's random numbers.
        self.draws = False
        if body is not None:
            self._follow(body)
        # With an equal key, the function records the same steps. None if it may not.
        self.key = tuple(self._keys) if self._is_repeatable else None

    def now(self) -> "Outside":
        """Itself, unless a variable or an attribute has been given another value."""
        for read, value in self._watched.values():
            if read() is not value:
                return Outside(self._body)
        return self

    def is_fixed(self) -> bool:
        """Whether the function reads only pure modules and built-ins."""
        return self.key is not None and all(
            value is _UNSET or _is_pure_module(value)
            for _, value in self._watched.values()
        )

    def _watch(self, get: Callable[..., object], owner: object, name: str) -> Any:
        read = functools.partial(get, owner, name, _UNSET)
        return self._watched.setdefault((id(owner), name), (read, read()))[1]

    def _follow(self, function: Any) -> None:
        while isinstance(function, _public.Function) and "explain" in vars(function):
            function = vars(function)["__wrapped__"]  # It is a fused function.
        if not isinstance(function, types.FunctionType):
            self._is_repeatable = False
            return
        self._followed.add(function)
        code = function.__code__
        if function is not self._body:
            # A notebook that reloads a module replaces the code of its functions.
            self._keys.append(self._watch(getattr, function, "__code__"))
        uses = _uses_of(code)
        self._is_repeatable &= uses.is_pure
        if function.__defaults__:
            self._add(self._watch(getattr, function, "__defaults__"))
        for name in (defaults := function.__kwdefaults__ or {}):
            self._add(self._watch(dict.get, defaults, name))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name, *attributes in uses.of_closure:
            self._add(self._watch(_contents, cells[name], name), attributes)
        for name, *attributes in uses.of_globals:
            value = self._watch(dict.get, function.__globals__, name)
            if value is not _UNSET or name not in _PURE_BUILTINS:
                self._add(value, attributes)

    def _add(self, value: Any, attributes: Sequence[str] = ()) -> None:
        """Takes in a variable's `value`, of which the function reads `attributes`."""
        name = attributes[0] if attributes else ""
        if _is_pure_module(value):
            self.draws |= name == "random"
        elif name in getattr(value, "__dict__", ()):  # A property is not in there.
            self._add(self._watch(getattr, value, name), attributes[1:])
            return
        try:
            self._keys.append(key_of(value))
        except MayChangeError:
            if isinstance(value, types.FunctionType | _public.Function):
                self._keys.append(value)
                # There is no need to go through a whole library.
                if value not in self._followed and self._is_repeatable:
                    self._follow(value)
                return
            self._is_repeatable = False
            is_method = isinstance(value, types.MethodType | types.BuiltinMethodType)
            owner = type(value.__self__ if is_method else value)
            self.draws |= owner.__module__.startswith("numpy.random")
            if name not in _LAYOUT_ATTRIBUTES:
                self.mutables.append(value)


def _contents(cell: types.CellType, name: str, default: object) -> object:
    """What `getattr` is for a variable of a closure."""
    try:
        return cell.cell_contents
    except ValueError:
        return default


class _Uses(NamedTuple):
    """Each use is a variable's name and then attributes: ("self", "grid", "dx")."""

    of_globals: list[tuple[str, ...]]
    of_closure: list[tuple[str, ...]]
    is_pure: bool


@functools.lru_cache(256)
def _uses_of(code: types.CodeType) -> _Uses:
    of_globals: list[list[str]] = []
    of_closure: list[list[str]] = []
    is_pure = True
    use: list[str] = []
    for each in _instructions(code):
        is_outer = each.opcode in dis.hasfree and each.argval in code.co_freevars
        is_impure = each.opcode in dis.hasname and each.argval in _IMPURE_ATTRIBUTES
        writes = is_outer and each.opname == "STORE_DEREF"
        is_pure &= not (writes or is_impure or each.opname in _SIDE_EFFECTS)
        if each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            use.append(each.argval)
            continue
        use = [each.argval]
        if each.opname == "LOAD_GLOBAL":
            of_globals.append(use)
        elif each.opname == "LOAD_DEREF" and is_outer:
            of_closure.append(use)
    return _Uses(_distinct(of_globals), _distinct(of_closure), is_pure)


def _distinct(uses: list[list[str]]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(map(tuple, uses)))


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of `code`, and of the lambdas and comprehensions in it."""
    yield from dis.get_instructions(code)
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _instructions(each)
