load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "cuda",
    srcs = [
        "join.cc",
        ":interleave_kernels",
        ":join_kernels",
    ],
    tags = ["manual"],
    deps = [
        ":join_arguments",
        "//device/cuda:launcher",
        "//engines/join",
    ],
)

nvcc_object(
    name = "join_kernels",
    src = "join.cu",
    tags = ["manual"],
    deps = [":join_arguments"],
)

nvcc_object(
    name = "interleave_kernels",
    src = "interleave.cu",
    tags = ["manual"],
    deps = [":join_arguments"],
)

gemops_library(
    name = "join_arguments",
    hdrs = [
        "interleave.h",
        "join.h",
    ],
    deps = ["//ops/cuda:kernels"],
)
