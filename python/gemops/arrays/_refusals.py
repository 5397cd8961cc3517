"""Says in plain words why a dtype or a name cannot be served."""

import difflib
import functools
import sys
from collections.abc import Iterable
from typing import Any

from gemops import _core

_PYTHON_DTYPES = {"float": "float64", "int": "int64", "bool_": "bool"}
_REMEDIES = {
    "uint16": "Convert it to int32, which holds all its values",
    "uint32": "Convert it to int64, which holds all its values",
    "uint64": "Convert it to int64, which holds the values below 2**63",
    "complex": "Pass the real and the imaginary part as two arrays",
}


@functools.cache
def served_dtype(dtype: Any) -> str:
    """The name of a dtype of NumPy, JAX, PyTorch or Python. Raises if we lack it."""
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
    name = _PYTHON_DTYPES.get(name, name)
    if name not in _core.table()["dtypes"] and "numpy" in sys.modules:
        try:
            dtype = sys.modules["numpy"].dtype(dtype)  # It knows codes such as "f4".
        except TypeError:
            raise missing_dtype(name) from None
        check_byte_order(dtype)
        name = dtype.name
    if name not in _core.table()["dtypes"]:
        raise missing_dtype(name)
    return name


def missing_dtype(name: str) -> NotImplementedError:
    remedies = (text for start, text in _REMEDIES.items() if name.startswith(start))
    remedy = next(remedies, f"It has {', '.join(_core.table()['dtypes'])}")
    return NotImplementedError(f"gemops has no dtype {name}. {remedy}")


def check_byte_order(dtype: Any) -> None:
    """`dtype` is NumPy's."""
    if not dtype.isnative:
        order = "big" if sys.byteorder == "little" else "little"
        raise BufferError(
            f"gemops cannot take {order}-endian {dtype.name}, which is not this "
            "machine's byte order. Convert it: x.astype(x.dtype.newbyteorder())"
        ) from None


def check_dtypes(values: Iterable[Any]) -> None:
    """Raises if any of a call's `values`, or of its lists, has a dtype that we lack."""
    for each in values:
        if isinstance(each, list | tuple):
            check_dtypes(each)
        elif hasattr(each, "__dlpack__") and hasattr(each, "dtype"):
            try:
                served_dtype(each.dtype)
            except NotImplementedError as error:
                raise error from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question to end an error with, if `name` is close to one of `known`."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f". Did you mean {close[0]!r}?" if close else ""
