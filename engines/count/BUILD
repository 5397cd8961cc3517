# The count engine runs the ops that place each element by counting others:
# selection by a mask, repetition and histograms.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

vendor_library(
    name = "accelerator",
    cuda = "//engines/count/cuda",
    otherwise = "//engines/count/none",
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
    hdrs = ["work.h"],
    deps = ["//device:lanes"],
)
