load("//device:vendors.bzl", "by_vendor")
load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "shape",
    ops = {
        "cat": {},
        "copy": {},
        "fill": {},
        "stack": {},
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
    ],
    hdrs = [
        "concatenate.h",
        "plan.h",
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
