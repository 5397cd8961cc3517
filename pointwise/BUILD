load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")
load(":defs.bzl", "own_name", "own_op_group")

# The op groups whose ops are each one functor.
GROUPS = [
    "arithmetic",
    "blends",
    "comparisons",
    "decomposition",
    "division",
    "elementary",
    "hyperbolic",
    "special",
    "trigonometry",
]

# Those with a source too, for ops that choose among functors, and the other groups
# that those choose from.
CHOOSING = {
    "activations": [],
    "bounds": ["arithmetic"],
    "gates": [],
    "logarithms": [],
    "logic": [],
    "power": ["elementary"],
    "rectifiers": [],
    "rounding": [],
    "selection": [],
    "soft_rectifiers": [],
}

# Ops that a program may also ask for by name, and their groups.
NAMED = {
    "abs": "arithmetic",
    "exp": "elementary",
    "fmod": "division",
    "maximum": "arithmetic",
    "minimum": "arithmetic",
    "mul": "arithmetic",
    "neg": "arithmetic",
    "reciprocal": "elementary",
    "remainder": "division",
    "rsqrt": "elementary",
    "sqrt": "elementary",
}

[own_op_group(name = name) for name in GROUPS]

[own_op_group(
    name = name,
    uses = uses,
) for name, uses in CHOOSING.items()]

[own_name(
    name = name,
    group = group,
) for name, group in NAMED.items()]

gemops_family(
    name = "pointwise",
    aliases = NAMED.keys(),
    # These pick a step by their arguments.
    ops = {
        "add": dict(uses = ["arithmetic"]),
        "div": dict(uses = [
            "arithmetic",
            "division",
        ]),
        "sub": dict(uses = ["arithmetic"]),
    },
    others = GROUPS + CHOOSING.keys() + [name + "_functors" for name in CHOOSING],
)

# Arithmetic that op groups share.
gemops_library(
    name = "fragments",
    hdrs = [
        "error_function-inl.h",
        "log_sigmoid-inl.h",
        "logistic-inl.h",
    ],
    visibility = ["//:library"],
    deps = ["//ops/math"],
)

# These three are public only because gemops_pointwise uses them in its user's
# package.

exports_files(["op_group.cc"])

gemops_library(
    name = "arguments",
    public = ["pointwise/operand.h"],
    visibility = ["//visibility:public"],
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = [
        "infer.cc",
        "map.cc",
    ],
    hdrs = [
        "functors.h",
        "infer.h",
        "map.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":arguments",
        "//engines/map:op_group",
        "//ops:internal",
        "//ops/cpu",
    ],
)

# For NVRTC.
filegroup(
    name = "sources",
    srcs = glob(["*-inl.h"]),
    visibility = ["//fuse/cuda:__pkg__"],
)
