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
        "//engines/map/cpu:feed",
        "//engines/map/cpu:loops",
        "//fuse:program",
        "@abseil-cpp//absl/container:fixed_array",
    ],
)
