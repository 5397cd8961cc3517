load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cuda",
    srcs = [
        "adam.cc",
        ":kernels",
    ],
    tags = ["manual"],
    visibility = ["//optimize:__pkg__"],
    deps = [
        ":arguments",
        "//device/cuda:launcher",
        "//ops:internal",
    ],
)

nvcc_object(
    name = "kernels",
    src = "adam.cu",
    tags = ["manual"],
    deps = [":arguments"],
)

gemops_library(
    name = "arguments",
    hdrs = ["adam.h"],
    tags = ["manual"],
    deps = [
        "//ops/cuda:list",
        "//optimize:work",
    ],
)
