load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = [
        "back_end.cc",
        "chain.cc",
        "reduce.cc",
        "tile_program.cc",
    ],
    hdrs = [
        "chain.h",
        "reduce.h",
        "tile_program.h",
    ],
    # A chain branches every few cycles, and many hosts do not predict indirect jumps.
    copts = ["-fno-jump-tables"],
    visibility = ["//fuse/run:__pkg__"],
    deps = [
        "//engines/map/cpu:feed",
        "//engines/map/cpu:loops",
        "//fuse/kernel",
        "@abseil-cpp//absl/container:fixed_array",
    ],
)
