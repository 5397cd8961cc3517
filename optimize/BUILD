load("//device:vendors.bzl", "vendor_library")
load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "optimize",
    ops = {
        "adam": {},
        "unscale": dict(uses = ["//engines/map:dense_stage"]),
    },
)

gemops_library(
    name = "arguments",
    deps = ["//ops"],
)

vendor_library(
    name = "accelerator",
    cuda = "//optimize/cuda",
    otherwise = "//optimize/none",
)

gemops_library(
    name = "front_end",
    deps = [
        ":accelerator",
        ":work",
        "//engines/map:copy",
        "//ops/cpu",
        "//optimize/cpu",
    ],
)

gemops_library(
    name = "work",
    hdrs = [
        "adam-inl.h",
        "work.h",
    ],
    visibility = ["//optimize:__subpackages__"],
    deps = ["//ops:kernel"],
)
