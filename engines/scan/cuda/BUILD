load("//device:vendors.bzl", "CUDA_ONLY")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

KERNELS = [
    "columns",
    "rows",
]

gemops_library(
    name = "cuda",
    srcs = glob(["*.cc"]) + KERNELS,
    target_compatible_with = CUDA_ONLY,
    visibility = ["//:library"],
    deps = [
        ":headers",
        "//engines/map:copy",
        "//engines/scan:engine",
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
        "//engines/scan:work",
        "//ops/cuda:kernels",
    ],
)
