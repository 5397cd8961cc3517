load("//ops:kernel.bzl", "gemops_family")
load("//tools:library.bzl", "gemops_library")

SORTING = [
    "//engines/select:accelerator",
    "//engines/select/cpu",
]

gemops_family(
    name = "index",
    ops = {
        "counts": dict(uses = [":counting"]),
        "embedding_bag": dict(uses = SORTING + [
            ":counting",
            "//engines/bag:accelerator",
            "//engines/bag/cpu",
            ":scatter",
            "//pointwise:comparisons",
            "//pointwise:selection",
        ]),
        "gather": {},
        "mask": dict(uses = [":counting"]),
        "scatter": dict(srcs = ["scatter_rows.cc"]),
        "search": dict(uses = SORTING + [
            ":counting",
            "//engines/search:accelerator",
            "//engines/search/cpu",
        ]),
    },
)

gemops_library(
    name = "arguments",
    deps = [
        "//engines/gather:combine",
        "//ops",
    ],
)

gemops_library(
    name = "front_end",
    srcs = [
        "locate.cc",
        "read.cc",
        "selection.cc",
        "write.cc",
    ],
    hdrs = [
        "locate.h",
        "read.h",
        "rows.h",
        "selection.h",
        "write.h",
    ],
    visibility = ["//fuse:__subpackages__"],
    deps = [
        "//engines/gather:accelerator",
        "//engines/gather/cpu",
        "//engines/map:dense_stage",
    ],
)

gemops_library(
    name = "counting",
    srcs = ["counting.cc"],
    hdrs = ["counting.h"],
    deps = [
        "//engines/count:accelerator",
        "//engines/count/cpu",
        "//engines/map:dense_stage",
        "//engines/scan:accelerator",
        "//engines/scan/cpu",
        "//ops",
    ],
)
