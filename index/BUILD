load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "index",
    ops = {
        "gather": {},
        "scatter": dict(srcs = ["scatter_rows.cc"]),
    },
)

gemops_library(
    name = "arguments",
    deps = [
        "//engines/gather:combine",
        "//ops",
    ],
)

gemops_library(
    name = "front_end",
    srcs = [
        "locate.cc",
        "read.cc",
        "selection.cc",
        "write.cc",
    ],
    hdrs = [
        "locate.h",
        "read.h",
        "rows.h",
        "selection.h",
        "write.h",
    ],
    visibility = ["//fuse:__subpackages__"],
    deps = [
        "//engines/gather:accelerator",
        "//engines/gather/cpu",
        "//engines/map:copy",
    ],
)
