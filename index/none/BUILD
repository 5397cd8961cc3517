load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "none",
    srcs = ["engine.cc"],
    visibility = ["//index:__pkg__"],
    deps = ["//index:engine"],
)
