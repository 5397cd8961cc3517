"""What the compiler's stages are built with."""

load("//tools:library.bzl", "gemops_library")

def stage(name, **kwargs):
    """A library of all the package's C++ files.

    Args:
      name: the target.
      **kwargs: as for gemops_library.
    """
    gemops_library(
        name = name,
        srcs = native.glob(["*.cc"]),
        hdrs = native.glob(["*.h"]),
        # GCC 14 takes moving an empty InlinedVector for reading its elements.
        copts = ["-Wno-maybe-uninitialized"],
        visibility = ["//:library"],
        **kwargs
    )
