# An engine runs one pattern of memory access for any op: it chooses a kernel
# for the layout, cuts the work up and launches it. The ops supply only their
# arithmetic. Each engine has a cpu/ and a cuda/ back end.

load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "dense_arrays",
    hdrs = ["dense_arrays.h"],
    visibility = ["//:library"],
    deps = ["//device:lanes"],
)
