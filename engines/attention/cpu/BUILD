load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ops/cpu",
        "//ops/cpu:dot",
        "//ops/math",
    ],
    visibility = ["//:library"],
    deps = ["//engines/attention:engine"],
)
