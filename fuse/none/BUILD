load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "none",
    srcs = ["engine.cc"],
    visibility = ["//fuse:__pkg__"],
    deps = [
        "//fuse:headers",
        "//fuse:program",
    ],
)
