# The matvec engine multiplies a few rows by large matrices, reading each weight
# once. ops/matvec.h describes its work.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "matvec",
    implementation_deps = [
        ":accelerator",
        "//engines/matvec/cpu",
    ],
    deps = [":engine"],
)

vendor_library(
    name = "accelerator",
    cuda = "//engines/matvec/cuda",
    otherwise = "//engines/matvec/none",
)

gemops_library(
    name = "engine",
    hdrs = ["engine.h"],
    deps = ["//ops:internal"],
)
