# The scan engine computes running results along one dim of a dense tensor. It
# runs cumsum, cumprod, logcumsumexp, cummax and cummin; scanners.h has their
# arithmetic.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

vendor_library(
    name = "accelerator",
    cuda = "//engines/scan/cuda",
    otherwise = "//engines/scan/none",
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
        "scanners.h",
        "work.h",
    ],
    deps = [
        "//device:lanes",
        "//engines:dense_arrays",
    ],
)
