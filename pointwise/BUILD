load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "pointwise",
    ops = {
        "abs": dict(functors = ["Magnitude"]),
        "add": dict(functors = [
            "Addition",
            "ScaledAddition",
        ]),
        "div": dict(
            fragments = ["divmod-inl.h"],
            functors = [
                "FlooredQuotient",
                "TrueQuotient",
                "TruncatedQuotient",
            ],
        ),
        "exp": dict(functors = ["Exponential"]),
        "fmod": dict(
            fragments = ["divmod-inl.h"],
            functors = ["TruncatedRemainder"],
        ),
        "maximum": dict(functors = ["Greater"]),
        "minimum": dict(functors = ["Lesser"]),
        "mul": dict(functors = ["Product"]),
        "neg": dict(functors = ["Negation"]),
        "reciprocal": dict(functors = ["Inverse"]),
        "remainder": dict(
            fragments = ["divmod-inl.h"],
            functors = ["FlooredRemainder"],
        ),
        "rsqrt": dict(functors = ["InverseRoot"]),
        "sqrt": dict(functors = ["Root"]),
        "sub": dict(
            functors = ["Difference"],
            kernels_of = ["ScaledAddition"],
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
    visibility = [
        "//python:__pkg__",
        "//tests/hostile:__pkg__",
    ],
    deps = [
        ":arguments",
        "//ops:internal",
        "//ops/cpu",
    ],
)
