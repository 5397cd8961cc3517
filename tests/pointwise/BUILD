load("//tests/support:suite.bzl", "gemops_test", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "calls",
    srcs = ["calls.cc"],
    hdrs = ["calls.h"],
    deps = [
        "//loss",
        "//pointwise",
        "//shape:copy",
        "//table",
    ],
)

test_library(
    name = "binary_suite",
    srcs = glob(["binary_suite*.cc"]),
    hdrs = ["binary_suite.h"],
    copts = ["-O1"],
    deps = [":calls"],
    alwayslink = True,
)

test_library(
    name = "unary_suite",
    srcs = ["unary_suite.cc"],
    hdrs = ["unary_suite.h"],
    deps = [":calls"],
    alwayslink = True,
)

SUITES = [
    ":binary_suite",
    ":unary_suite",
]

gemops_test(
    name = "conformance_test",
    size = "large",
    shard_count = 4,
    deps = SUITES,
)

# Each op's literal values.
gemops_tests(
    name = "cases",
    other_cases = [":conformance_test_cases"],
    tests = {
        source.removesuffix(".cc"): SUITES
        for source in glob(
            ["*_test.cc"],
            exclude = ["conformance_test.cc"],
        )
    },
)
