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

def gemops_library(name, public = [], deps = [], copts = [], **kwargs):
    """A cc_library whose headers are included as gemops/<package>/<file>.

    Args:
      name: the target.
      public: its headers under //include, such as "ops/view.h".
      deps: as for cc_library.
      copts: likewise.
      **kwargs: likewise; `hdrs` are internal.
    """
    if public:
        cc_library(
            name = name + "_public",
            hdrs = [Label("//include:gemops/" + header) for header in public],
            strip_include_prefix = "/include",
            visibility = ["//visibility:private"],
        )
    cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = "gemops",
        linkstatic = True,
        strip_include_prefix = "/",
        deps = deps + ([name + "_public"] if public else []),
        **kwargs
    )
