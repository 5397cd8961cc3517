load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "reduce",
    ops = {
        "all": dict(uses = ["NonzeroCount"]),
        "amax": dict(uses = ["Greatest"]),
        "amin": dict(uses = ["Least"]),
        "aminmax": dict(
            programs = True,
            uses = [
                ":amax",
                ":amin",
                ":row_reduction",
            ],
        ),
        "any": dict(uses = ["NonzeroCount"]),
        "argmax": dict(uses = ["FirstGreatest"]),
        "argmin": dict(uses = ["FirstLeast"]),
        "count_nonzero": dict(functors = ["NonzeroCount"]),
        "logsumexp": dict(
            programs = True,
            uses = [":row_reduction"],
        ),
        "max": dict(functors = [
            "FirstGreatest",
            "Greatest",
        ]),
        "mean": dict(uses = ["Summation"]),
        "min": dict(functors = [
            "FirstLeast",
            "Least",
        ]),
        "nansum": dict(
            functors = ["NumberSummation"],
            uses = ["Summation"],
        ),
        "prod": dict(
            functors = ["Product"],
            uses = ["NonzeroCount"],
        ),
        "sum": dict(functors = ["Summation"]),
        "variance": dict(
            programs = True,
            uses = [":row_reduction"],
        ),
        "vector_norm": dict(
            programs = True,
            uses = [":row_reduction"],
        ),
    },
)

gemops_library(
    name = "arguments",
    public = ["reduce/reduction.h"],
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = ["front_end.cc"],
    hdrs = ["front_end.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":arguments",
        "//ops:internal",
    ],
)

gemops_library(
    name = "row_reduction",
    srcs = ["row_reduction.cc"],
    hdrs = ["row_reduction.h"],
    deps = [
        ":front_end",
        "//engines/row:job",
    ],
)
