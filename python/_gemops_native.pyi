"""What python/native defines."""

import enum
from collections.abc import Sequence
from typing import Any

class Type(enum.Enum):
    OPERAND = ...
    ARRAYS = ...
    NUMBER = ...
    INTS = ...
    WORD = ...

class Parameter:
    def __init__(self, name: str, type: Type, is_written: bool, /) -> None: ...

class Function:
    _trace: object
    def __init__(
        self,
        name: str,
        text: str,
        parameters: Sequence[Parameter],
        output_count: int,
        returns_tuple: bool,
        symbol: type,
        /,
    ) -> None: ...
    def __call__(self, *args: object, **kwargs: object) -> Any: ...

def open_stream(device: int, native_stream: int, /) -> int: ...
