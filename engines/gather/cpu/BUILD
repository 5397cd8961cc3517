load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//engines/sort:words"],
    visibility = ["//:library"],
    deps = [
        "//engines/gather:engine",
        "//ops/cpu",
    ],
)
