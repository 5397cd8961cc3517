load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//shape:__pkg__"])

gemops_library(
    name = "join",
    srcs = [
        "join.cc",
        ":join_kernels",
        ":weave_kernels",
    ],
    tags = ["manual"],
    deps = [
        ":join_arguments",
        "//device/cuda:launcher",
        "//shape:join",
    ],
)

nvcc_object(
    name = "join_kernels",
    src = "join.cu",
    tags = ["manual"],
    deps = [":join_arguments"],
)

nvcc_object(
    name = "weave_kernels",
    src = "weave.cu",
    tags = ["manual"],
    deps = [":join_arguments"],
)

gemops_library(
    name = "join_arguments",
    hdrs = [
        "join.h",
        "weave.h",
    ],
    deps = ["//ops/cuda:kernels"],
)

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
