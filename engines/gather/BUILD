# The gather engine. It reads and writes tables at indices.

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
        ":lookup",
        "//ops:internal",
    ],
)

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "lookup",
    hdrs = [
        "bounds.h",
        "lookup.h",
    ],
    deps = [
        ":combine",
        "//ops:kernel",
    ],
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
