load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "reduce",
    ops = {
        "all": dict(uses = ["NonzeroCount"]),
        "amax": dict(uses = ["Greatest"]),
        "amin": dict(uses = ["Least"]),
        "any": dict(uses = ["NonzeroCount"]),
        "argmax": dict(uses = ["FirstGreatest"]),
        "argmin": dict(uses = ["FirstLeast"]),
        "count_nonzero": dict(functors = ["NonzeroCount"]),
        "max": dict(functors = [
            "FirstGreatest",
            "Greatest",
        ]),
        "mean": dict(uses = ["Summation"]),
        "min": dict(functors = [
            "FirstLeast",
            "Least",
        ]),
        "sum": dict(functors = ["Summation"]),
    },
)

gemops_library(
    name = "arguments",
    public = ["reduce/reduction.h"],
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = ["fold.cc"],
    hdrs = ["fold.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":arguments",
        "//ops:internal",
    ],
)

gemops_library(
    name = "reducer",
    hdrs = ["reducer-inl.h"],
    visibility = ["//reduce:__subpackages__"],
)
