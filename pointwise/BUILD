load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")
load(":defs.bzl", "own_name", "own_sheet")

# Each sheet, with the fragments that it includes.
SHEETS = {
    "arithmetic": [],
    "decomposition": [],
    "division": [],
    "elementary": ["exponential-inl.h"],
    "selection": [],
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

[own_sheet(
    name = name,
    fragments = fragments,
) for name, fragments in SHEETS.items()]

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
    others = SHEETS.keys(),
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
