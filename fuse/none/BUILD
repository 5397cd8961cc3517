load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "none",
    srcs = ["back_end.cc"],
    visibility = ["//fuse:__pkg__"],
    deps = [
        "//fuse:headers",
        "//fuse/kernel",
    ],
)
