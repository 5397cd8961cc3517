"""Asks the C API what a fused function would do, without running it."""

import contextlib
import ctypes
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gemops import _core
from gemops.arrays import _numbers, _refusals
from gemops.arrays._libraries import library_of

# These mirror dlpack.h and gemops/c_api.h.
_CPU = 1
_ARG_BOOL, _ARG_INT, _ARG_REAL, _ARG_TENSOR = 1, 2, 3, 6
_ERRORS = {3: ValueError, 8: MemoryError, 11: IndexError, 12: NotImplementedError}
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Arg(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int32),
        ("integer", ctypes.c_int64),
        ("real", ctypes.c_double),
        ("data", ctypes.POINTER(_Tensor)),
    )


_Provide = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(_Tensor)
)


class _Provider(ctypes.Structure):
    _fields_ = (("provide", _Provide), ("context", ctypes.c_void_p))


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(
    ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))

# DLPack's type code and width for each dtype.
_DLPACK_TYPES = {
    name: (code, int(digits[0]) if (digits := re.search(r"\d+", name)) else 8)
    for name, code in zip(
        _core.table()["dtypes"], _core.table()["dlpack_codes"], strict=True
    )
}
_DTYPE_NAMES = {pair: name for name, pair in _DLPACK_TYPES.items()}
# Every element of a stand-in for an array is this one.
_ZERO = ctypes.c_int64()


class Spec(NamedTuple):
    """An array's sizes and dtype."""

    shape: tuple[int, ...]
    dtype: str


def spec_of(array: Any) -> Spec:
    """Raises if gemops cannot take `array`."""
    library = library_of(array.__class__)
    library.check(array)
    if hasattr(array, "shape") and hasattr(array, "dtype"):
        return Spec(tuple(array.shape), _refusals.served_dtype(array.dtype))
    capsule = library.to_capsule(array, False)
    return _spec_of_tensor(_tensor_in(capsule))


@functools.lru_cache(4096)
def result_spec(text: str, inputs: tuple[Spec, ...]) -> Spec:
    """That of the one result of the function `text`."""
    found = []

    def decline(context: object, index: int, result: Any) -> int:
        found.append(_spec_of_tensor(result.contents))
        return 0

    args = (_Arg * len(inputs))(*(_tensor_arg(_stand_in(each)) for each in inputs))
    provider = _Provider(_Provide(decline))
    with _function(text) as function:
        status = _core.load().gemops_call_with_provider(
            function, None, args, ctypes.c_size_t(len(args)), ctypes.byref(provider)
        )
        if not found:
            # The steps' numbers are those of `text`, which the user never sees.
            raise _error(status, without=r"^step \d+: ")
    return found[0]


def explain(text: str, inputs: Sequence[Any]) -> str:
    """A line for each pass over memory of the function `text`."""
    plain = list(map(_numbers.plain, inputs))
    capsules = [library_of(each.__class__).to_capsule(each, False) for each in plain]
    args = (_Arg * len(plain))(*map(_arg, plain, capsules))
    lines = ctypes.c_char_p()
    with _function(text) as function:
        status = _core.load().gemops_explain(
            function, None, args, ctypes.c_size_t(len(args)), ctypes.byref(lines)
        )
        if lines.value is None:
            raise _error(status)
    return lines.value.decode().rstrip("\n")


@contextlib.contextmanager
def _function(text: str) -> Iterator[ctypes.c_void_p]:
    function = ctypes.c_void_p()
    if status := _core.load().gemops_fuse(text.encode(), ctypes.byref(function)):
        raise _error(status)
    try:
        yield function
    finally:
        _core.load().gemops_function_destroy(function)


def _error(status: int, without: str = "") -> Exception:
    message = _core.load().gemops_last_error().decode()
    return _ERRORS.get(status, RuntimeError)(re.sub(without, "", message))


def _arg(value: object, capsule: object) -> _Arg:
    if isinstance(value, float):
        return _Arg(_ARG_REAL, real=value)
    if isinstance(value, int):
        return _Arg(_ARG_BOOL if isinstance(value, bool) else _ARG_INT, value)
    if capsule is None:
        raise TypeError(f"a {type(value).__name__} is no array and no real number")
    tensor = _tensor_in(capsule)
    if tensor.device_type != _CPU:
        raise NotImplementedError("explain() takes only arrays that are on the CPU")
    return _tensor_arg(tensor)


def _tensor_arg(tensor: _Tensor) -> _Arg:
    return _Arg(_ARG_TENSOR, data=ctypes.pointer(tensor))


def _tensor_in(capsule: object) -> _Tensor:
    """It is valid for as long as `capsule` lives."""
    name = _capsule_name(capsule)
    return _Tensor.from_address(_capsule_pointer(capsule, name) + _TENSOR_OFFSETS[name])


def _stand_in(spec: Spec) -> _Tensor:
    rank = len(spec.shape)
    ints = ctypes.c_int64 * rank
    code, bits = _DLPACK_TYPES[spec.dtype]
    data = ctypes.addressof(_ZERO)
    return _Tensor(data, _CPU, 0, rank, code, bits, 1, ints(*spec.shape), ints())


def _spec_of_tensor(tensor: _Tensor) -> Spec:
    dtype = _DTYPE_NAMES.get((tensor.code, tensor.bits))
    if dtype is None:
        raise _refusals.missing_dtype(f"of DLPack's type code {tensor.code}")
    return Spec(tuple(tensor.shape[: tensor.ndim]), dtype)
