load("//device:vendors.bzl", "by_vendor")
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
        ":join",
        "//ops:internal",
        "//shape/cpu:join",
    ] + by_vendor(
        cuda = ["//shape/cuda:join"],
        otherwise = ["//shape/none:join"],
    ),
)

gemops_library(
    name = "join",
    srcs = ["join.cc"],
    hdrs = ["join.h"],
    visibility = ["//shape:__subpackages__"],
    deps = [
        "//ops/cpu",
        "//ops/map:copy",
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

gemops_library(
    name = "pattern_kernels",
    deps = [
        ":patterns",
        "//shape/cpu:patterns",
    ] + by_vendor(
        cuda = ["//shape/cuda:patterns"],
        otherwise = ["//shape/none:patterns"],
    ),
)
