load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/support:suite.bzl", "gemops_tests")

package(default_visibility = ["//tests:__subpackages__"])

gemops_tests(
    name = "cases",
    tests = {
        "dlpack_test": ["//ops:dlpack"],
        "tensor_test": [],
        "transfer_test": [],
        "view_test": [],
    },
)

# For numpy_test.py, which tools/test_embedding runs.
cc_binary(
    name = "libnumpy_bridge.so",
    srcs = ["numpy_bridge.cc"],
    linkshared = True,
    deps = [
        "//ops:dlpack",
        "//shape:copy",
    ],
)
