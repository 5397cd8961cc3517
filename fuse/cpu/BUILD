load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = [
        "chain.cc",
        "engine.cc",
        "folds.cc",
        "script.cc",
    ],
    hdrs = [
        "chain.h",
        "folds.h",
        "script.h",
    ],
    visibility = ["//fuse:__pkg__"],
    deps = [
        "//fuse:program",
        "//ops/map/cpu:feed",
        "//ops/map/cpu:loops",
        "@abseil-cpp//absl/container:fixed_array",
    ],
)
