load("//tools:library.bzl", "gemops_library")

# Arithmetic that the families share.
gemops_library(
    name = "math",
    hdrs = [
        "exponential-inl.h",
        "logarithm-inl.h",
        "numbers-inl.h",
    ],
    visibility = ["//:library"],
)

# For NVRTC.
filegroup(
    name = "sources",
    srcs = glob(["*-inl.h"]),
    visibility = ["//fuse/cuda:__pkg__"],
)
