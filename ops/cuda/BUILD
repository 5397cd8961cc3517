load("//device:vendors.bzl", "CUDA_ONLY")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "cuda",
    srcs = ["split.cc"],
    hdrs = [
        "packs.cuh",
        "split.h",
        "walker.h",
    ],
    target_compatible_with = CUDA_ONLY,
    deps = [
        "//device/cuda:launcher",
        "//ops:internal",
    ],
)

gemops_library(
    name = "elementwise",
    srcs = ["elementwise.cc"],
    hdrs = [
        "elementwise.cuh",
        "elementwise.h",
    ],
    implementation_deps = ["//ops/cpu"],
    deps = [":cuda"],
)
