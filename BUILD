load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "gemops",
    public = ["gemops.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//fuse",
        "//loss",
        "//normalize",
        "//ops",
        "//optimize",
        "//pointwise",
        "//reduce",
        "//shape",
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
        "//device/...",
        "//fuse/...",
        "//loss",
        "//normalize",
        "//ops/...",
        "//optimize/...",
        "//pointwise/...",
        "//python/...",
        "//reduce/...",
        "//shape/...",
        "//table",
        "//tests/...",
    ],
)

package_group(
    name = "project",
    packages = ["//..."],
)
