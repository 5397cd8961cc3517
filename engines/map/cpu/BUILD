load("//tools:library.bzl", "gemops_library")

# Public only because gemops_pointwise compiles loops.cc in its user's package.
package(default_visibility = ["//visibility:public"])

exports_files(["loops.cc"])

# What loops.cc needs.
gemops_library(
    name = "loops",
    srcs = [
        "blocks.cc",
        "engine.cc",
        "interpreter.cc",
        "lookup.cc",
    ],
    hdrs = [
        "engine.h",
        "interpreter.h",
    ],
    implementation_deps = [
        ":feed",
        "//ops:internal",
    ],
    deps = [
        "//device/cpu:lanes",
        "//engines/map:op_group",
        "//ops/cpu",
    ],
)

# Apart, so that a change here does not compile every op group again.
gemops_library(
    name = "feed",
    hdrs = [
        "blocks.h",
        "feed.h",
        "lookup.h",
    ],
    visibility = ["//fuse/cpu:__pkg__"],
)
