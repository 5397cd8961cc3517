load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "product",
    ops = {
        "attention": {"uses": ["//engines/attention"]},
        "linear": {"uses": [":multiply"]},
    },
)

gemops_library(
    name = "arguments",
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = ["operands.cc"],
    hdrs = ["operands.h"],
    deps = ["//engines/map:copy"],
)

gemops_library(
    name = "multiply",
    srcs = ["multiply.cc"],
    hdrs = ["multiply.h"],
    deps = [
        ":front_end",
        "//engines/matvec",
    ],
)
