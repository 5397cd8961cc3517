"""The CUDA side of an engine whose kernels are the same for every op."""

load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

def cuda_engine(name, deps, kernel_deps):
    """A library of the package's host code, in .cc files, and kernels, in .cu files.

    Args:
      name: the target.
      deps: what the host code needs.
      kernel_deps: what the kernels and the package's headers need.
    """
    kernels = [source.removesuffix(".cu") for source in native.glob(["*.cu"])]
    gemops_library(
        name = "headers",
        hdrs = native.glob(["*.cuh", "*.h"]),
        deps = kernel_deps + ["//ops/cuda:kernels"],
    )
    for kernel in kernels:
        nvcc_object(
            name = kernel,
            src = kernel + ".cu",
            target_compatible_with = CUDA_ONLY,
            deps = [":headers"],
        )
    gemops_library(
        name = name,
        srcs = native.glob(["*.cc"]) + kernels,
        target_compatible_with = CUDA_ONLY,
        visibility = ["//:library"],
        deps = [":headers", "//ops/cuda:split"] + deps,
    )
