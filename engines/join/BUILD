# The join engine copies many inputs, side by side, into one output. It runs cat
# and stack. It divides the output among the threads, so inputs of very
# different sizes do not unbalance them.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "join",
    srcs = ["join.cc"],
    hdrs = ["join.h"],
    deps = [
        "//engines/map:copy",
        "//ops/cpu",
    ],
)

vendor_library(
    name = "accelerator",
    cuda = "//engines/join/cuda",
    otherwise = "//engines/join/none",
)
