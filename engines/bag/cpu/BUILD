load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    implementation_deps = [
        "//device/cpu:lanes",
        "//ops/cpu",
    ],
    visibility = ["//:library"],
    deps = ["//engines/bag:engine"],
)
