load("//tests/support:suite.bzl", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "calls",
    srcs = ["calls.cc"],
    hdrs = ["calls.h"],
    deps = ["//window"],
)

gemops_tests(
    name = "cases",
    tests = {source.removesuffix(".cc"): [":calls"] for source in glob(["*_test.cc"])},
)
