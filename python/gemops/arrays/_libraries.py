"""What DLPack leaves to each library: how its arrays are handed over, both ways."""

import functools
import importlib
from typing import Any

import _gemops_native as native
from gemops.arrays import _refusals
from gemops.arrays._runtimes import CuPyRuntime, Runtime, TorchRuntime

_DLPACK_VERSION = (1, 0)


class Library:
    """How to treat one class of values. This base is for any DLPack array."""

    # Whether results are NumPy's arrays, and whether the class is `ndarray` itself.
    is_numpy = False
    is_plain_numpy = False
    # Whether it is one of NumPy's scalars, which are numbers beside an array.
    is_scalar = False
    # Whether any other array of a call decides the results' library first.
    gives_way = False
    # Why its values would be misread, if they would.
    refusal: str | None = None
    # Its streams and allocator on a GPU, if calls can be queued without a wait.
    runtime: Runtime | None = None

    def to_capsule(self, array: Any, is_written: bool) -> object:
        """A DLPack capsule, or None if `array` is no array or cannot be written.

        This does not put any stream of ours behind the array's producer.
        """
        self.check(array)
        if isinstance(array, type) or not hasattr(array, "__dlpack__"):
            return None
        return self._export(array, is_written)

    def to_number(self, value: Any) -> int | float | None:
        """The number that a scalar or an array of one element holds, or else None."""
        self.check(value)
        number = value.item() if hasattr(value, "item") else None
        return number if type(number) in (bool, int, float) else None

    def adopt(self, result: native.Result, owner: object) -> object:
        """One of its arrays on the memory of `result`, which `owner` keeps alive."""
        return result.share(owner)

    def finish_reading(self, device: int) -> None:
        """Waits for GPU work that may still read results which it has dropped."""

    def dtype_named(self, name: str) -> object:
        """What `dtype` is on its arrays."""
        return importlib.import_module("numpy").dtype(name)

    def check(self, value: Any) -> None:
        """Raises if `value` would be misread."""
        if self.refusal is not None:
            raise TypeError(
                f"gemops cannot take a {type(value).__name__}: {self.refusal}"
            )

    def _export(self, array: Any, is_written: bool) -> object:
        # A write to a copy would be lost.
        options = {"copy": False} if is_written else {}
        try:
            return array.__dlpack__(max_version=_DLPACK_VERSION, **options)
        except TypeError:  # It is older than DLPack 1.0.
            return array.__dlpack__()


class _Bare(Library):
    """A DLPack object without a shape, such as the result of `arange`."""

    gives_way = True


class _NumPy(Library):
    is_numpy = True

    def __init__(self, value_type: Any) -> None:
        self._numpy = numpy = importlib.import_module("numpy")
        self.is_plain_numpy = value_type is numpy.ndarray
        self.is_scalar = self.gives_way = issubclass(value_type, numpy.generic)
        if issubclass(value_type, numpy.datetime64 | numpy.timedelta64):
            self.refusal = "its unit would be ignored"
        elif self.is_scalar or self.is_plain_numpy:
            return
        elif issubclass(value_type, numpy.ma.MaskedArray):
            self.refusal = "its mask would be ignored. Pass its filled()"
        elif (
            issubclass(value_type, numpy.matrix)
            or value_type.__array_ufunc__ is not numpy.ndarray.__array_ufunc__
        ):
            self.refusal = "its own arithmetic would be ignored. Use numpy.asarray()"

    def to_capsule(self, array: Any, is_written: bool) -> object:
        if self.is_scalar:
            self.check(array)
            return None if is_written else self._numpy.asarray(array).__dlpack__()
        return super().to_capsule(array, is_written)

    def adopt(self, result: native.Result, owner: object) -> object:
        return self._numpy.from_dlpack(result.share(owner))

    def _export(self, array: Any, is_written: bool) -> object:
        _refusals.check_byte_order(array.dtype)
        try:
            return super()._export(array, is_written)
        except BufferError as error:
            raise BufferError(
                f"gemops cannot take this {array.dtype} array: {error}"
            ) from None


class _Torch(Library):
    def __init__(self, value_type: Any) -> None:
        self._torch = torch = importlib.import_module("torch")
        self.runtime = _runtime(TorchRuntime)
        if value_type.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            self.refusal = "its memory may not hold its values"

    def adopt(self, result: native.Result, owner: object) -> object:
        return self._torch.from_dlpack(result.share(owner))

    def dtype_named(self, name: str) -> object:
        return getattr(self._torch, name)

    def check(self, value: Any) -> None:
        super().check(value)
        dual = self._torch.autograd.forward_ad.unpack_dual(value)
        if value.requires_grad or dual.tangent is not None:
            raise BufferError(
                "gemops.arrays has no autograd, so it cannot take a tensor that "
                "requires grad or has a tangent. Pass its detach()"
            )

    def _export(self, array: Any, is_written: bool) -> object:
        # The memory of such a view holds the negatives of its values.
        if array.is_neg():
            if is_written:
                raise BufferError("cannot write to a tensor with the negative bit set")
            array = array.resolve_neg()
        if array.is_cuda:
            # PyTorch exports only from the current device. -1 orders no streams.
            with self._torch.cuda.device(array.device.index):
                capsule = array.__dlpack__(stream=-1)
        else:
            capsule = array.__dlpack__()
        if is_written:
            self._torch.autograd.graph.increment_version(array)
        return capsule


class _CuPy(Library):
    def __init__(self) -> None:
        self.runtime = _runtime(CuPyRuntime)

    def adopt(self, result: native.Result, owner: object) -> object:
        return importlib.import_module("cupy").from_dlpack(result.share(owner))

    def _export(self, array: Any, is_written: bool) -> object:
        # CuPy would round such strides, and leave out the byte order.
        if not array.dtype.isnative or any(s % array.itemsize for s in array.strides):
            raise BufferError("DLPack needs native byte order, and whole strides")
        return array.__dlpack__(stream=-1)  # -1 orders no streams.


class _Jax(Library):
    def __init__(self) -> None:
        self._jax = importlib.import_module("jax")
        self._from_dlpack = importlib.import_module("jax.dlpack").from_dlpack

    def adopt(self, result: native.Result, owner: object) -> object:
        shared = result.share(owner)
        # Without x64, JAX narrows 64-bit arrays to 32 bits and says nothing.
        if result.dtype.endswith("64") and not self._jax.config.jax_enable_x64:
            self._check_narrowing(shared, result.dtype)
        return self._from_dlpack(shared)

    def finish_reading(self, device: int) -> None:
        # JAX runs a GPU's computations in order, so the latest one ends last.
        gpus = self._jax.local_devices(backend="gpu")
        gpu = next(each for each in gpus if each.local_hardware_id == device)
        (self._jax.device_put(0, gpu) + 1).block_until_ready()

    def _export(self, array: Any, is_written: bool) -> object:
        return None if is_written else super()._export(array, is_written)

    def _check_narrowing(self, wide: Any, dtype: str) -> None:
        """Raises unless `wide` holds ints that are the same in 32 bits."""
        # That module imports this one.
        from gemops.arrays import _ops

        remedy = 'Call jax.config.update("jax_enable_x64", True)'
        if dtype == "float64":
            raise NotImplementedError(f"JAX has no float64 for this result. {remedy}")
        if self._from_dlpack(_ops.any(_ops.ne(_ops.copy(wide, "int32"), wide))):
            raise OverflowError(f"this result does not fit JAX's int32. {remedy}")


class _JaxTracer(Library):
    refusal = (
        "under jax.jit, jax.grad or jax.vmap an array has no memory. Call gemops "
        "outside the transformed function, or through jax.pure_callback"
    )


@functools.cache
def _runtime(kind: type[TorchRuntime] | type[CuPyRuntime]) -> Runtime:
    """The one instance that all of a library's classes share."""
    return kind()


def _is_subclass(value_type: type, package: str, *names: str) -> bool:
    """Like issubclass(), without importing a package that is not in use."""
    return any(
        each.__name__ in names and str(each.__module__).partition(".")[0] == package
        for each in value_type.__mro__
    )


@functools.cache
def library_of(value_type: type) -> Library:
    """The `Library` for values of any class, whether or not they are arrays."""
    if _is_subclass(value_type, "numpy", "ndarray", "generic"):
        return _NumPy(value_type)
    if _is_subclass(value_type, "torch", "Tensor"):
        return _Torch(value_type)
    if _is_subclass(value_type, "cupy", "ndarray"):
        return _CuPy()
    if _is_subclass(value_type, "jax", "Tracer"):
        return _JaxTracer()
    if _is_subclass(value_type, "jax", "Array") or _is_subclass(
        value_type, "jaxlib", "ArrayImpl"
    ):
        return _Jax()
    return Library() if hasattr(value_type, "shape") else _Bare()
