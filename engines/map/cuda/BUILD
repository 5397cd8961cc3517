load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

# Public only because gemops_pointwise compiles loops.cu in its user's package.
package(default_visibility = ["//visibility:public"])

exports_files([
    "copy.cc",
    "loops.cu",
])

# What loops.cu needs.
gemops_library(
    name = "loops",
    srcs = ["engine.cc"],
    hdrs = [
        "cycles.cuh",
        "engine.h",
        "interpreter.cuh",
        "strips.cuh",
        "threads.cuh",
        "vectors.cuh",
    ],
    implementation_deps = [
        "//ops/cpu",
        "//ops/cuda:split",
    ],
    target_compatible_with = CUDA_ONLY,
    deps = [
        "//device/cuda:bad_index",
        "//engines/map:op_group",
        "//ops/cuda:list",
    ],
)

gemops_library(
    name = "transpose",
    srcs = [":transpose_kernels"],
    target_compatible_with = CUDA_ONLY,
    visibility = ["//engines/map:__pkg__"],
    deps = [":transpose_arguments"],
)

nvcc_object(
    name = "transpose_kernels",
    src = "transpose.cu",
    target_compatible_with = CUDA_ONLY,
    visibility = ["//visibility:private"],
    deps = [":transpose_arguments"],
)

gemops_library(
    name = "transpose_arguments",
    hdrs = ["transpose.h"],
    target_compatible_with = CUDA_ONLY,
    visibility = ["//visibility:private"],
    deps = ["//ops/cuda:kernels"],
)
