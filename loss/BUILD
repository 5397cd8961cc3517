load("//ops:kernel.bzl", "gemops_family")
load("//pointwise:defs.bzl", "own_sheet")

own_sheet(
    name = "losses",
    uses = [
        "//ops:loss_rows",
        "//ops/map:copy",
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
