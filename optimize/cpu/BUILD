load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = [
        "adam.cc",
        "unscale.cc",
    ],
    visibility = ["//optimize:__pkg__"],
    deps = [
        "//device/cpu:lanes",
        "//ops:internal",
        "//ops/cpu",
        "//optimize:work",
    ],
)
