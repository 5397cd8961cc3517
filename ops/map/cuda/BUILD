load("//device:vendors.bzl", "CUDA_ONLY")
load("//tools:library.bzl", "gemops_library")

# Public only because gemops_pointwise compiles loops.cu in its user's package.
package(default_visibility = ["//visibility:public"])

exports_files(["loops.cu"])

# What loops.cu needs.
gemops_library(
    name = "loops",
    srcs = ["engine.cc"],
    hdrs = [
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
        "//ops/cuda:list",
        "//ops/map:sheet",
    ],
)
