load("//tests/support:suite.bzl", "gemops_tests")

package(default_visibility = ["//tests:__subpackages__"])

gemops_tests(
    name = "cases",
    cuda_tests = {"cuda_test": ["//tests/table:samples"]},
    tests = {
        "cpu_quota_test": ["//device/cpu:cpu_quota"],
        "dtype_test": [],
        "stream_test": [],
    },
)
