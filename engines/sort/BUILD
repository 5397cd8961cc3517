# Wrappers of Highway's and CUB's sorts, which are slow to compile and so are
# compiled once. The gather and select engines use them.

load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "words",
    srcs = ["words.cc"],
    hdrs = ["words.h"],
    implementation_deps = [
        "//device/cpu:highway",
        "//ops/cpu",
        "@highway//hwy/contrib/sort:vqsort",
    ],
    deps = ["//ops:internal"],
)

gemops_library(
    name = "pairs",
    srcs = [":radix_kernels"],
    hdrs = ["pairs.h"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        ":radix",
        "//device/cuda:launcher",
        "//ops:internal",
    ],
)

nvcc_object(
    name = "radix_kernels",
    src = "radix.cu",
    target_compatible_with = CUDA_ONLY,
    deps = [":radix"],
)

gemops_library(
    name = "radix",
    hdrs = ["radix.h"],
)
