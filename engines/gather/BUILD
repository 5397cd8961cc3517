# The gather engine reads and writes a table at positions that a tensor of
# indices gives. It runs the gathers, the scatters and the embeddings. Writes
# that must combine in a fixed order are sorted and reduced by segment.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

vendor_library(
    name = "accelerator",
    cuda = "//engines/gather/cuda",
    otherwise = "//engines/gather/none",
)

gemops_library(
    name = "engine",
    hdrs = [
        "engine.h",
        "segments.h",
    ],
    deps = [
        ":work",
        "//ops:internal",
    ],
)

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "work",
    hdrs = ["work.h"],
    deps = [
        ":combine",
        ":lookup",
        "//ops:kernel",
    ],
)

# How one index is looked up. Fused kernels use it too.
gemops_library(
    name = "lookup",
    hdrs = ["bounds.h"],
    deps = ["//ops:kernel"],
)

gemops_library(
    name = "combine",
    public = ["index/combine.h"],
)

# For NVRTC.
exports_files(
    ["bounds.h"],
    visibility = ["//fuse/cuda:__pkg__"],
)
