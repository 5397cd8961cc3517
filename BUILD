load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "gemops",
    public = ["gemops.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//fuse",
        "//index",
        "//loss",
        "//normalize",
        "//ops",
        "//optimize",
        "//pointwise",
        "//product",
        "//reduce",
        "//scan",
        "//shape",
        "//window",
    ],
)

exports_files(
    ["docs/op-list.md"],
    visibility = ["//tests/table:__pkg__"],
)

# The packages that may use the library's internals.
package_group(
    name = "library",
    packages = [
        "//benchmarks/...",
        "//c_api",
        "//device/...",
        "//engines/...",
        "//fuse/...",
        "//index/...",
        "//loss",
        "//normalize",
        "//ops/...",
        "//optimize/...",
        "//pointwise/...",
        "//product",
        "//reduce/...",
        "//scan/...",
        "//shape/...",
        "//table",
        "//tests/...",
        "//window",
    ],
)

package_group(
    name = "project",
    packages = ["//..."],
)
