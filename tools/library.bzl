"""cc_library, as the library's own code is built."""

load("@rules_cc//cc:defs.bzl", "cc_library")

# These belong to the targets, not to .bazelrc, so that a consumer's build is
# as exact and as fast as ours.
_COPTS = [
    "-O3",
    "-ffp-contract=off",
    "-fno-fast-math",
    "-fno-math-errno",
    "-fno-trapping-math",
]

def gemops_library(name, copts = [], **kwargs):
    """A cc_library whose headers are included as gemops/<package>/<file>."""
    cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = "gemops",
        linkstatic = True,
        strip_include_prefix = "/",
        **kwargs
    )
