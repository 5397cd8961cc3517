load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")
load(":defs.bzl", "own_name", "own_sheet")

# The sheets whose ops are each one row.
SHEETS = [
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

# Those with a source too, for ops that choose among rows, and the other sheets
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

# Ops that a program may also ask for by name, and their sheets.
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

[own_sheet(name = name) for name in SHEETS]

[own_sheet(
    name = name,
    uses = uses,
) for name, uses in CHOOSING.items()]

[own_name(
    name = name,
    sheet = sheet,
) for name, sheet in NAMED.items()]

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
    others = SHEETS + CHOOSING.keys() + [name + "_steps" for name in CHOOSING],
)

# Arithmetic that sheets share.
gemops_library(
    name = "fragments",
    hdrs = [
        "error_function-inl.h",
        "logistic-inl.h",
    ],
    visibility = ["//:library"],
    deps = ["//ops/math"],
)

# These three are public only because gemops_pointwise uses them in its user's
# package.

exports_files(["sheet.cc"])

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
        "infer.h",
        "map.h",
        "steps.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":arguments",
        "//ops:internal",
        "//ops/cpu",
        "//ops/map:sheet",
    ],
)

# For NVRTC.
filegroup(
    name = "sources",
    srcs = glob(["*-inl.h"]),
    visibility = ["//fuse/cuda:__pkg__"],
)
