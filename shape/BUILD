load("//device:vendors.bzl", "vendor_library")
load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "shape",
    ops = {
        "arange": dict(uses = [":pattern_kernels"]),
        "cat": {},
        "copy": {},
        "fill": {},
        "flip": {},
        "pad": {},
        "roll": {},
        "stack": {},
        "triangle": dict(uses = [":pattern_kernels"]),
    },
)

gemops_library(
    name = "arguments",
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = [
        "concatenate.cc",
        "plan.cc",
        "rearrange.cc",
    ],
    hdrs = [
        "concatenate.h",
        "plan.h",
        "rearrange.h",
    ],
    deps = [
        "//engines/join",
        "//engines/join:accelerator",
        "//engines/join/cpu",
        "//ops:internal",
    ],
)

gemops_library(
    name = "patterns",
    hdrs = ["patterns.h"],
    visibility = ["//shape:__subpackages__"],
    deps = [
        "//ops:internal",
        "//ops/cpu",
    ],
)

vendor_library(
    name = "patterns_accelerator",
    cuda = "//shape/cuda:patterns",
    otherwise = "//shape/none:patterns",
)

gemops_library(
    name = "pattern_kernels",
    deps = [
        ":patterns",
        ":patterns_accelerator",
        "//shape/cpu:patterns",
    ],
)
