# The join engine. It copies many inputs, side by side, into one output.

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
