load("//ops:kernel.bzl", "gemops_family", "row_programs")
load("//pointwise:defs.bzl", "own_op_group")
load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "total_error",
    srcs = ["total_error.cc"],
    hdrs = ["total_error.h"],
    implementation_deps = row_programs(name = "total_error") + ["//ops:internal"],
    deps = [
        "//ops",
        "//ops:loss_reduction",
    ],
)

own_op_group(
    name = "losses",
    uses = [
        ":total_error",
        "//ops:loss_rows",
        "//engines/map:copy",
        "//reduce:mean",
        "//reduce:sum",
    ],
    deps = ["//ops:loss_reduction"],
)

gemops_family(
    name = "loss",
    ops = {},
    others = ["losses"],
)
