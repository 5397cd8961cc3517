load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cuda",
    srcs = [
        "launch.cc",
        ":adam",
        ":unscale",
    ],
    tags = ["manual"],
    visibility = ["//optimize:__pkg__"],
    deps = [
        ":arguments",
        "//device/cuda:launcher",
        "//ops:internal",
    ],
)

[nvcc_object(
    name = kernel,
    src = kernel + ".cu",
    tags = ["manual"],
    deps = [":arguments"],
) for kernel in [
    "adam",
    "unscale",
]]

gemops_library(
    name = "arguments",
    hdrs = ["kernels.h"],
    tags = ["manual"],
    deps = [
        "//ops/cuda:list",
        "//optimize:work",
    ],
)
