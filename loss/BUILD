load("//ops:kernel.bzl", "gemops_family")
load("//pointwise:defs.bzl", "own_op_group")

own_op_group(
    name = "losses",
    uses = [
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
