# The row engine runs ops that pass over each row more than once: softmax, the
# norms, and reductions such as variance. It brings a row on chip and runs the
# op's program over it; see program-inl.h. A column counts as a strided row.

load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "job",
    srcs = ["job.cc"],
    hdrs = ["job.h"],
    implementation_deps = [
        "//engines/map:copy",
    ],
    deps = [
        ":engine",
        ":programs",
        "//ops:internal",
    ],
)

gemops_library(
    name = "engine",
    hdrs = ["engine.h"],
    deps = [
        ":work",
        "//device:internal_headers",
        "//ops:headers",
    ],
)

gemops_library(
    name = "work",
    hdrs = ["work.h"],
    deps = ["//device:lanes"],
)

gemops_library(
    name = "programs",
    hdrs = [
        "exponents-inl.h",
        "moments-inl.h",
        "program-inl.h",
    ],
    deps = [
        ":work",
        "//ops/math",
    ],
)
