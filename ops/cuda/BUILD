load("//device:vendors.bzl", "CUDA_ONLY")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

# What the families' kernels share. It has few headers, since nvcc compiles a
# kernel again whenever one of them changes.
gemops_library(
    name = "kernels",
    hdrs = [
        "packs.cuh",
        "walker.h",
    ],
    target_compatible_with = CUDA_ONLY,
    deps = [
        "//device/cuda:block",
        "//ops:kernel",
    ],
)

gemops_library(
    name = "list",
    hdrs = ["list.h"],
    deps = [":kernels"],
)

# What their engines share.
gemops_library(
    name = "split",
    srcs = ["split.cc"],
    hdrs = ["split.h"],
    deps = [
        ":kernels",
        "//device/cuda:launcher",
        "//ops:internal",
    ],
)

# For NVRTC.
exports_files(
    [
        "packs.cuh",
        "walker.h",
    ],
    visibility = ["//fuse/cuda:__pkg__"],
)
