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

# The packages that may use the library's internals.
package_group(
    name = "library",
    packages = [
        "//device/...",
        "//ops/...",
        "//pointwise/...",
        "//python/...",
        "//reduce/...",
        "//shape/...",
        "//tests/hostile",
    ],
)

package_group(
    name = "project",
    packages = ["//..."],
)
