load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "none",
    srcs = ["stubs.cc"],
    visibility = ["//optimize:__pkg__"],
    deps = ["//optimize:work"],
)
