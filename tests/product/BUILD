load("//tests/support:suite.bzl", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "calls",
    srcs = ["calls.cc"],
    hdrs = ["calls.h"],
    deps = ["//product"],
)

gemops_tests(
    name = "cases",
    tests = {
        "attention_test": [":calls"],
        "linear_test": [
            ":calls",
            "//engines/matvec",
            "//table",
        ],
    },
)
