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
    # A chain branches every few cycles, and many hosts do not predict indirect jumps.
    copts = ["-fno-jump-tables"],
    visibility = ["//fuse:__pkg__"],
    deps = [
        "//fuse:program",
        "//ops/map/cpu:feed",
        "//ops/map/cpu:loops",
        "@abseil-cpp//absl/container:fixed_array",
    ],
)
