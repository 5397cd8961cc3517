# From Exprs to a graph with symbolic sizes.

load("//fuse:defs.bzl", "stage")

stage(
    name = "graph",
    implementation_deps = [
        "//engines/map:copy",
        "//normalize:decompositions",
        "//ops/cpu",
        "//table",
    ],
    deps = [
        "//fuse:headers",
        "//fuse/kernel:traversal",
        "//ops:internal",
    ],
)
