load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = [
        "cast.cc",
        "copy.cc",
        "list.cc",
        "tile.cc",
        "tiler.cc",
        "workspace.cc",
    ],
    hdrs = [
        "copy.h",
        "interleave.h",
        "list.h",
        "tile.h",
        "tiler.h",
        "tuning.h",
        "workspace.h",
    ],
    implementation_deps = [
        "//device",
        "//device/cpu:lanes",
        "//ops:iterate",
    ],
    visibility = ["//:library"],
    deps = [
        "//device:executor",
        "//ops:kernel",
        "@abseil-cpp//absl/types:span",
    ],
)

gemops_library(
    name = "dot",
    hdrs = [
        "dot.h",
        "dot-inl.h",
    ],
    visibility = ["//:library"],
    deps = [
        ":cpu",
        "//device/cpu:lanes",
    ],
)
