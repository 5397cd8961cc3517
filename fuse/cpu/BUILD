load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = [
        "back_end.cc",
        "chain.cc",
        "planes.cc",
        "reduce.cc",
        "tile_program.cc",
        "tiling.cc",
    ],
    hdrs = [
        "chain.h",
        "planes.h",
        "reduce.h",
        "tile_program.h",
        "tiling.h",
    ],
    # A chain branches every few cycles, and many hosts do not predict indirect jumps.
    copts = ["-fno-jump-tables"],
    visibility = ["//fuse/run:__pkg__"],
    deps = [
        "//engines/map/cpu:feed",
        "//engines/map/cpu:loops",
        "//engines/reduce/cpu:engine",
        "//fuse/kernel",
        "@abseil-cpp//absl/container:fixed_array",
    ],
)
