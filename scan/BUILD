load("//device:vendors.bzl", "vendor_library")
load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "scan",
    ops = {
        "cumulative": {},
        "sort": {},
    },
)

gemops_library(
    name = "arguments",
    deps = ["//ops"],
)

vendor_library(
    name = "accelerator",
    cuda = "//scan/cuda",
    otherwise = "//scan/none",
)

gemops_library(
    name = "front_end",
    srcs = ["stage.cc"],
    hdrs = ["stage.h"],
    deps = [
        ":accelerator",
        "//ops/map:copy",
        "//scan/cpu",
    ],
)

gemops_library(
    name = "engine",
    hdrs = ["engine.h"],
    visibility = ["//scan:__subpackages__"],
    deps = [
        ":work",
        "//ops:internal",
    ],
)

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "work",
    hdrs = [
        "ranking.h",
        "scanners.h",
        "work.h",
    ],
    visibility = ["//scan:__subpackages__"],
    deps = ["//device:lanes"],
)
