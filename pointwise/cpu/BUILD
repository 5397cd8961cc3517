load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//pointwise:__pkg__"])

exports_files(["loops.cc"])

# What loops.cc needs.
gemops_library(
    name = "loops",
    deps = [
        ":engine",
        "//device/cpu:lanes",
    ],
)

gemops_library(
    name = "engine",
    srcs = ["engine.cc"],
    hdrs = ["engine.h"],
    implementation_deps = ["//ops:internal"],
    deps = [
        "//ops:kernel",
        "//ops/cpu",
    ],
)
