load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//device/cpu:lanes",
        "//ops/cpu",
        "//ops/sort:words",
    ],
    visibility = ["//scan:__pkg__"],
    deps = ["//scan:engine"],
)
