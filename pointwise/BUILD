load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "pointwise",
    ops = {
        "div": dict(
            fragments = ["divmod-inl.h"],
            functors = [
                "FlooredQuotient",
                "TrueQuotient",
                "TruncatedQuotient",
            ],
        ),
        "remainder": dict(
            fragments = ["divmod-inl.h"],
            functors = ["FlooredRemainder"],
        ),
    },
)

gemops_library(
    name = "arguments",
    hdrs = ["operand.h"],
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = [
        "infer.cc",
        "map.cc",
    ],
    hdrs = [
        "infer.h",
        "map.h",
    ],
    visibility = ["//tests/hostile:__pkg__"],
    deps = [
        ":arguments",
        "//ops:internal",
        "//ops/cpu",
    ],
)
