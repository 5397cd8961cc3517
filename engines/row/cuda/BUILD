load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

exports_files(["loops.cu"])

# What loops.cu needs.
gemops_library(
    name = "loops",
    srcs = ["engine.cc"],
    hdrs = [
        "cluster_reduction.cuh",
        "engine.h",
        "quad.cuh",
        "row.cuh",
        "stage.cuh",
        "task_group.cuh",
        "thread_group.cuh",
    ],
    implementation_deps = [
        "//device/cuda:launcher",
        "//engines/map:copy",
        "//engines/row:engine",
    ],
    deps = [
        "//device/cuda:bad_index",
        "//engines/row:programs",
        "//ops/cuda:list",
    ],
)
