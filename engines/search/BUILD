# The search engine finds values in sorted rows. It runs searchsorted, bucketize
# and isin.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

vendor_library(
    name = "accelerator",
    cuda = "//engines/search/cuda",
    otherwise = "//engines/search/none",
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
