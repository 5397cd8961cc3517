"""gemops's ops on any DLPack array, such as NumPy's, JAX's, CuPy's and PyTorch's.

    from gemops import arrays as ga

    ga.softmax(x, dim=-1)
    swiglu = ga.fuse(lambda gate, up: ga.silu(gate) * up)

Nothing is copied, and results are arrays of the arguments' library. See
docs/arrays.md.
"""

from gemops.arrays import _ops
from gemops.arrays._fuse import fuse
from gemops.arrays._ops import *  # noqa: F403
from gemops.arrays._rows import layer_norm, log_softmax, rms_norm, softmax
from gemops.arrays._symbol import Symbol

__all__ = ["Symbol", "fuse", "layer_norm", "log_softmax", "rms_norm", "softmax"]
__all__ += _ops.__all__
