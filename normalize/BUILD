load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "normalize",
    ops = {
        "channel_norm": dict(
            srcs = ["channel_rows.cc"],
            fragments = [":row_norm"],
            programs = True,
        ),
        "class_loss": dict(
            programs = True,
            uses = [
                "//ops:loss_rows",
                "//ops/cpu",
            ],
        ),
        "layer_norm": dict(
            fragments = [":row_norm"],
            programs = True,
        ),
        "softmax": dict(programs = True),
    },
)

gemops_library(
    name = "arguments",
    public = ["normalize/normalization.h"],
    deps = [
        "//ops",
        "//ops:loss_reduction",
    ],
)

gemops_library(
    name = "front_end",
    hdrs = [
        "offers.h",
        "pytorch.h",
        "results.h",
    ],
    deps = [
        ":arguments",
        "//ops:internal",
    ],
)

gemops_library(
    name = "row_norm",
    hdrs = ["row_norm-inl.h"],
)

gemops_library(
    name = "decompositions",
    hdrs = [
        "layer_norm_decomposition.h",
        "softmax_decomposition.h",
    ],
    visibility = ["//fuse/graph:__pkg__"],
)
