load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "none",
    srcs = ["engine.cc"],
    visibility = ["//:library"],
    deps = ["//engines/count:engine"],
)
