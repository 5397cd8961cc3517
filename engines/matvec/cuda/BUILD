load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "cuda",
    srcs = [
        "engine.cc",
        ":tiles",
    ],
    target_compatible_with = CUDA_ONLY,
    deps = [
        ":launch_config",
        "//device/cuda:launcher",
        "//engines/matvec:engine",
    ],
)

# The compiler launches its own instances of the kernel by this too.
gemops_library(
    name = "launch_config",
    srcs = ["launch_config.cc"],
    hdrs = ["launch_config.h"],
    deps = [
        ":kernels",
        "//device/cuda:launcher",
    ],
)

nvcc_object(
    name = "tiles",
    src = "tiles.cu",
    target_compatible_with = CUDA_ONLY,
    deps = [":kernels"],
)

gemops_library(
    name = "kernels",
    hdrs = [":sources"],
    deps = [
        "//ops:matvec",
        "//ops/cuda:kernels",
    ],
)

# For NVRTC too.
filegroup(
    name = "sources",
    srcs = ["kernels.h"] + glob(["*.cuh"]),
)
