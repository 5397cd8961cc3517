load("//tests/support:suite.bzl", "gemops_tests")

package(default_visibility = ["//tests:__subpackages__"])

gemops_tests(
    name = "cases",
    tests = {
        "adam_test": ["//optimize"],
        "unscale_test": ["//optimize"],
    },
)
