load("//tests/support:suite.bzl", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "calls",
    srcs = ["calls.cc"],
    hdrs = [
        "calls.h",
        "shapes.h",
    ],
    deps = ["//normalize"],
)

gemops_tests(
    name = "cases",
    tests = {
        "norm_test": [":calls"],
        "softmax_test": [":calls"],
    },
)
