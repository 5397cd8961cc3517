load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "gemops",
    hdrs = ["gemops.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//ops",
        "//pointwise",
        "//reduce",
        "//shape",
    ],
)

package_group(
    name = "library",
    packages = [
        "//device/...",
        "//ops/...",
        "//pointwise/...",
        "//reduce/...",
        "//shape/...",
    ],
)

package_group(
    name = "project",
    packages = ["//..."],
)
