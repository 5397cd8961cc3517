load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

exports_files(["loops.cc"])

# What loops.cc needs.
gemops_library(
    name = "loops",
    hdrs = [
        "band-inl.h",
        "row-inl.h",
        "task_group-inl.h",
    ],
    deps = [
        ":engine",
        "//device/cpu:lanes",
        "//engines/row:programs",
        "//ops/cpu",
    ],
)

gemops_library(
    name = "engine",
    srcs = ["engine.cc"],
    hdrs = ["engine.h"],
    implementation_deps = [
        "//engines/row:engine",
        "//ops:internal",
        "//ops/cpu",
    ],
    deps = ["//engines/row:work"],
)
