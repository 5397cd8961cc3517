# The select engine finds the first k elements of each dense row, in order. It
# runs top-k, and sorts, where k is the row's length. It compares elements as
# unsigned keys (see ranking.h), and ties keep their original order.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

vendor_library(
    name = "accelerator",
    cuda = "//engines/select/cuda",
    otherwise = "//engines/select/none",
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
        "ranking.h",
        "work.h",
    ],
    deps = [
        "//device:lanes",
        "//engines:dense_arrays",
    ],
)
