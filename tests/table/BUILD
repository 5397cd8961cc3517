# What holds for every op.

load("//tests/support:suite.bzl", "gemops_test", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "samples",
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    deps = [
        "//tests/index:calls",
        "//tests/normalize:calls",
        "//tests/pointwise:calls",
        "//tests/reduce:calls",
        "//tests/scan:calls",
        "//tests/shape:calls",
        "//tests/window:calls",
        "@abseil-cpp//absl/base:no_destructor",
    ],
)

gemops_tests(
    name = "cases",
    other_cases = [":large_test_cases"],
    tests = {
        "contract_test": [":samples"],
        "table_test": [":samples"],
    },
)

gemops_test(
    name = "large_test",
    size = "large",
    tags = [
        "exclusive",
        "gigabytes",
    ],
    deps = [
        "//:gemops",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "op_list_test",
    size = "small",
    srcs = ["op_list_test.sh"],
    args = [
        "$(location //table:list_ops)",
        "$(location //:docs/op-list.md)",
    ],
    data = [
        "//:docs/op-list.md",
        "//table:list_ops",
    ],
)
