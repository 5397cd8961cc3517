load("//ops:kernel.bzl", "gemops_family", "gemops_op", "rows_of")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "normalize",
    aliases = ["channel_norm"],
    ops = {
        "class_loss": dict(
            programs = True,
            uses = ["//ops:loss_rows"],
        ),
        "layer_norm": dict(
            fragments = [":row_norm"],
            programs = True,
        ),
        "softmax": dict(programs = True),
    },
    others = ["channel_rows"],
)

gemops_op(
    name = "channel_norm",
    fragments = [":row_norm"],
    programs = True,
)

gemops_library(
    name = "channel_rows",
    srcs = ["channel_rows.cc"],
    implementation_deps = [
        ":channel_norm",
        ":front_end",
    ],
    local_defines = ["GEMOPS_MEMBER=" + rows_of("channel_rows")],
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
