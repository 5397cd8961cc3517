load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "patterns",
    srcs = [
        "patterns.cc",
        "ramp.cc",
    ],
    hdrs = ["ramp.h"],
    implementation_deps = ["//device/cpu:lanes"],
    visibility = ["//shape:__pkg__"],
    deps = ["//shape:patterns"],
)
