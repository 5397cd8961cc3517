load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

KERNELS = [
    "block_sorts",
    "long_sorts",
    "narrowing",
    "picks",
    "warp_sorts",
]

gemops_library(
    name = "cuda",
    srcs = glob(["*.cc"]) + KERNELS,
    target_compatible_with = CUDA_ONLY,
    visibility = ["//:library"],
    deps = [
        ":headers",
        "//engines/select:engine",
        "//engines/sort:pairs",
        "//ops/cuda:split",
    ],
)

[nvcc_object(
    name = name,
    src = name + ".cu",
    target_compatible_with = CUDA_ONLY,
    deps = [":headers"],
) for name in KERNELS]

gemops_library(
    name = "headers",
    hdrs = glob([
        "*.cuh",
        "*.h",
    ]),
    deps = [
        "//engines/select:work",
        "//ops/cuda:kernels",
    ],
)
