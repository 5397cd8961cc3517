# Kernels, and running one step by step.

load("//fuse:defs.bzl", "stage")
load("//tools:library.bzl", "gemops_library")

stage(
    name = "kernel",
    deps = [
        ":traversal",
        "//engines/map:copy",
        "//index:front_end",
        "//ops:internal",
        "//ops/cpu",
        "//shape:arange",
        "@abseil-cpp//absl/container:fixed_array",
    ],
)

# Free of Abseil, for the GPU's compilers.
gemops_library(
    name = "traversal",
    hdrs = ["traversal.h"],
    visibility = ["//:library"],
    deps = ["//ops:kernel"],
)

exports_files(
    ["traversal.h"],
    visibility = ["//fuse/cuda:__pkg__"],
)
