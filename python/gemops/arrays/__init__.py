"""gemops's ops on any DLPack array, such as NumPy's, JAX's, CuPy's and PyTorch's.

    from gemops import arrays as ga

    ga.softmax(x, dim=-1)
    ga.std(x, axis=0, keepdims=True)
    swiglu = ga.fuse(lambda gate, up: ga.silu(gate) * up)

Nothing is copied, and results are arrays of the arguments' library. See
docs/arrays.md.
"""

import typing as _typing

from gemops.arrays import _defaults, _numpy_names, _ops, _public, _refusals
from gemops.arrays._defaults import *  # noqa: F403
from gemops.arrays._fuse import fuse
from gemops.arrays._numpy_names import *  # noqa: F403
from gemops.arrays._rows import layer_norm, log_softmax, rms_norm, softmax
from gemops.arrays._symbol import Symbol

__all__ = ["Symbol", "fuse", "layer_norm", "log_softmax", "rms_norm", "softmax"]
__all__ += _defaults.__all__
__all__ += _numpy_names.__all__

# Of two types for one name, a type checker keeps the first.
if _typing.TYPE_CHECKING:
    from gemops.arrays._ops import *  # noqa: F403

    __all__ += _ops.__all__
else:
    _others = {name: _public.op(name) for name in _ops.__all__ if name not in __all__}
    globals().update(_others)
    __all__ += _others

    def __getattr__(name):
        hint = _refusals.suggestion(name, __all__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
