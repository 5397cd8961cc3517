load("//tests/support:suite.bzl", "gemops_tests")

package(default_visibility = ["//tests:__subpackages__"])

gemops_tests(
    name = "cases",
    tests = {"c_api_test": [
        "//c_api",
        "//table",
    ]},
)
