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

gemops_library(
    name = "front_end",
    srcs = ["stage.cc"],
    hdrs = ["stage.h"],
    deps = [
        "//engines/map:dense_stage",
        "//engines/scan:accelerator",
        "//engines/scan/cpu",
        "//engines/select:accelerator",
        "//engines/select/cpu",
    ],
)
