"""Usage: numpy_test.py LIBRARY

Hands NumPy's own DLPack tensors to gemops, through numpy_bridge.cc.
"""

import ctypes
import sys

import numpy as np

unwrap = ctypes.pythonapi.PyCapsule_GetPointer
unwrap.argtypes, unwrap.restype = (ctypes.py_object, ctypes.c_char_p), ctypes.c_void_p
bridge = ctypes.CDLL(sys.argv[1]).CopyThroughDLPack
bridge.argtypes, bridge.restype = (ctypes.c_void_p,) * 2, ctypes.c_void_p


def copy(source, destination):
    capsules = [
        array.__dlpack__(max_version=(1, 0), copy=False)
        for array in (source, destination)
    ]
    return bridge(*(unwrap(capsule, b"dltensor_versioned") for capsule in capsules))


whole = np.arange(6000, dtype=np.float32).reshape(60, 100)
for flipped in (whole[::-1], whole[:, ::-1], np.flip(whole), whole.T[::-3, ::-2]):
    result = np.zeros(flipped.shape)
    assert copy(flipped, result) == flipped.ctypes.data, "it was not read in place"
    assert (result == flipped).all()

result = np.zeros(whole.shape)
result.flags.writeable = False
assert copy(whole, result) is None, "a read-only array was written"
assert not result.any()
print("Flipped NumPy arrays are read in place.")
