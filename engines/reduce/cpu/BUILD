load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

exports_files(["loops.cc"])

# What loops.cc needs.
gemops_library(
    name = "loops",
    deps = [
        ":engine",
        "//device/cpu:lanes",
        "//engines/reduce:reducer",
    ],
)

gemops_library(
    name = "engine",
    srcs = [
        "engine.cc",
        "tiling.cc",
    ],
    hdrs = [
        "engine.h",
        "tiling.h",
    ],
    implementation_deps = ["//ops:internal"],
    deps = [
        "//ops:kernel",
        "//ops/cpu",
    ],
)
