load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "none",
    srcs = ["engine.cc"],
    visibility = ["//scan:__pkg__"],
    deps = ["//scan:engine"],
)
