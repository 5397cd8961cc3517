load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "patterns",
    srcs = ["patterns.cc"],
    visibility = ["//shape:__pkg__"],
    deps = ["//shape:patterns"],
)
