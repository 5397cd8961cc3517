load("//tests/support:suite.bzl", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "calls",
    srcs = ["calls.cc"],
    hdrs = ["calls.h"],
    deps = ["//reduce"],
)

test_library(
    name = "reduction_suite",
    srcs = ["reduction_suite.cc"],
    hdrs = ["reduction_suite.h"],
    deps = [":calls"],
    alwayslink = True,
)

gemops_tests(
    name = "cases",
    tests = {source.removesuffix(".cc"): [":reduction_suite"] for source in glob(["*_test.cc"])} | {
        "statistics_test": [
            "//reduce",
            "//tests/normalize:calls",
            "//tests/pointwise:calls",
        ],
    },
)
