# The bag engine combines runs of rows that indices pick from a table. It runs
# embedding_bag and its gradient.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

vendor_library(
    name = "accelerator",
    cuda = "//engines/bag/cuda",
    otherwise = "//engines/bag/none",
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
