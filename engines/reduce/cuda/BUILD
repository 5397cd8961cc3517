load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

exports_files(["loops.cu"])

# What loops.cu needs.
gemops_library(
    name = "loops",
    srcs = ["engine.cc"],
    hdrs = [
        "cache_policy.cuh",
        "columns.cuh",
        "engine.h",
        "results.cuh",
        "rows.cuh",
        "slabs.cuh",
    ],
    implementation_deps = ["//ops/cuda:split"],
    deps = [
        "//engines/reduce:reducer",
        "//ops/cuda:kernels",
    ],
)
