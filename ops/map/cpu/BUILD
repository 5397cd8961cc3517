load("//tools:library.bzl", "gemops_library")

# Public only because gemops_pointwise compiles loops.cc in its user's package.
package(default_visibility = ["//visibility:public"])

exports_files(["loops.cc"])

# What loops.cc needs.
gemops_library(
    name = "loops",
    srcs = [
        "engine.cc",
        "interpreter.cc",
    ],
    hdrs = [
        "engine.h",
        "interpreter.h",
    ],
    implementation_deps = ["//ops:internal"],
    deps = [
        "//device/cpu:lanes",
        "//ops/cpu",
        "//ops/map:sheet",
    ],
)
