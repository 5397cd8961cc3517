"""What python/gemops/arrays/extension defines."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

class Type(enum.Enum):
    ARRAY = ...
    OPERAND = ...
    ARRAYS = ...
    NUMBER = ...
    INTS = ...
    WORD = ...

class Parameter:
    def __init__(self, name: str, type: Type, is_written: bool, /) -> None: ...

class Function:
    _trace: object
    _on_numbers: object
    def __init__(
        self,
        name: str,
        text: str,
        parameters: Sequence[Parameter],
        output_count: int,
        returns_tuple: bool,
        symbol: type,
        steps: Sequence[Sequence[int]],
        /,
    ) -> None: ...
    def __call__(self, *args: object, **kwargs: object) -> Any: ...

class Stream:
    """python/gemops/arrays/extension/stream.h describes this."""

    @staticmethod
    def around(device: int, handle: int, /) -> Stream: ...
    @staticmethod
    def private(device: int, kept_bytes: int, /) -> Stream: ...
    @property
    def handle(self) -> int: ...
    def is_capturing(self) -> bool: ...
    def synchronize(self) -> None: ...

class Result:
    """A new tensor, whose memory is freed with this object."""

    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def strides(self) -> list[int]:
        """In elements."""

    @property
    def block(self) -> Any:
        """The lent block that it fills. None if it is empty, or is not in one."""

    def share(self, owner: object, /) -> Any:
        """A DLPack object that holds `owner` while a consumer uses the memory.

        This Result must last for as long as `owner` does.
        """

class PendingCall:
    """A function with its arguments. It is valid until that call returns."""

    def launch(
        self, stream: Stream, allocate: Callable[[int], tuple[int, object]] | None, /
    ) -> list[Result | None]: ...
