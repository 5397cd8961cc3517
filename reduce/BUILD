load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

gemops_family(
    name = "reduce",
    ops = {
        "all": dict(kernels_of = ["NonzeroCount"]),
        "amax": dict(kernels_of = ["Greatest"]),
        "amin": dict(kernels_of = ["Least"]),
        "any": dict(kernels_of = ["NonzeroCount"]),
        "argmax": dict(kernels_of = ["FirstGreatest"]),
        "argmin": dict(kernels_of = ["FirstLeast"]),
        "count_nonzero": dict(functors = ["NonzeroCount"]),
        "max": dict(functors = [
            "FirstGreatest",
            "Greatest",
        ]),
        "mean": dict(kernels_of = ["Summation"]),
        "min": dict(functors = [
            "FirstLeast",
            "Least",
        ]),
        "sum": dict(functors = ["Summation"]),
    },
)

gemops_library(
    name = "arguments",
    hdrs = ["reduction.h"],
    deps = ["//ops"],
)

gemops_library(
    name = "front_end",
    srcs = ["fold.cc"],
    hdrs = ["fold.h"],
    visibility = ["//tests/hostile:__pkg__"],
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
