load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//shape:__pkg__"])

gemops_library(
    name = "patterns",
    srcs = [
        "patterns.cc",
        ":pattern_kernels",
    ],
    tags = ["manual"],
    deps = [
        ":pattern_arguments",
        "//ops/cuda:split",
        "//shape:patterns",
    ],
)

nvcc_object(
    name = "pattern_kernels",
    src = "patterns.cu",
    tags = ["manual"],
    deps = [":pattern_arguments"],
)

gemops_library(
    name = "pattern_arguments",
    hdrs = ["patterns.h"],
    deps = ["//ops/cuda:kernels"],
)
