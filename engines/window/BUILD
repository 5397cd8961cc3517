# The window engine computes each pixel of an image from a few nearby pixels of
# another. It runs pooling, upsampling and padding, and their gradients;
# geometry.h says which pixels each reads.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

vendor_library(
    name = "accelerator",
    cuda = "//engines/window/cuda",
    otherwise = "//engines/window/none",
)

gemops_library(
    name = "engine",
    hdrs = ["engine.h"],
    deps = [
        ":work",
        "//ops:internal",
    ],
)

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "work",
    hdrs = [
        "geometry.h",
        "work.h",
    ],
    deps = ["//device:lanes"],
)
