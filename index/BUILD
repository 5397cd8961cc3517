load("//device:vendors.bzl", "vendor_library")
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
        ":combine",
        "//ops",
    ],
)

vendor_library(
    name = "accelerator",
    cuda = "//index/cuda",
    otherwise = "//index/none",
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
        ":accelerator",
        "//index/cpu",
        "//ops/map:copy",
    ],
)

gemops_library(
    name = "engine",
    hdrs = [
        "engine.h",
        "segments.h",
    ],
    visibility = ["//index:__subpackages__"],
    deps = [
        ":lookup",
        "//ops:internal",
    ],
)

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "lookup",
    hdrs = [
        "bounds.h",
        "lookup.h",
    ],
    visibility = [
        "//fuse/cuda:__pkg__",
        "//index:__subpackages__",
    ],
    deps = [
        ":combine",
        "//ops:kernel",
    ],
)

gemops_library(
    name = "combine",
    public = ["index/combine.h"],
    visibility = [
        "//index:__subpackages__",
        "//tests/reference:__pkg__",
    ],
)

# For NVRTC.
exports_files(
    ["bounds.h"],
    visibility = ["//fuse/cuda:__pkg__"],
)
