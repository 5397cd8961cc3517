load("//ops:kernel.bzl", "gemops_family", "gemops_op", "rows_of")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "index",
    aliases = ["scatter"],
    ops = {"gather": {}},
    others = ["scatter_rows"],
)

gemops_op(name = "scatter")

gemops_library(
    name = "scatter_rows",
    srcs = ["scatter_rows.cc"],
    implementation_deps = [
        ":front_end",
        ":scatter",
    ],
    local_defines = ["GEMOPS_MEMBER=" + rows_of("scatter_rows")],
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
