# From a graph to the kernels that compute it.

load("//fuse:defs.bzl", "stage")

stage(
    name = "schedule",
    deps = [
        "//fuse/graph",
        "//fuse/kernel",
    ],
)
