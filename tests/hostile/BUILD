# The library as a guest: bad arguments, tight memory and other people's threads.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//tests/support:suite.bzl", "UNOPTIMIZED", "compiler_output", "gemops_test", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "fuzzer",
    srcs = ["fuzzer.cc"],
    hdrs = ["fuzzer.h"],
)

test_library(
    name = "fenced",
    hdrs = ["fenced.h"],
)

test_library(
    name = "in_child",
    hdrs = ["in_child.h"],
)

SAMPLES = ["//tests/table:samples"]

gemops_tests(
    name = "cases",
    cuda_tests = {
        "cuda_clusters_test": [
            "//device/cuda:launcher",
            "//normalize",
            "//tests/normalize:calls",
        ],
        "cuda_failures_test": SAMPLES + ["//device:internal_headers"],
        "cuda_kernels_test": SAMPLES,
        "cuda_streams_test": SAMPLES + ["//device:internal_headers"],
    },
    other_cases = by_vendor(
        cuda = [":cuda_neighbours_test_cases"],
        otherwise = [],
    ),
    tests = {
        "arguments_test": SAMPLES + [":fuzzer"],
        "indices_test": [
            ":fenced",
            "//:gemops",
            "//tests/index:calls",
        ],
        "memory_test": SAMPLES + [":fenced"],
        "planning_test": [
            ":fuzzer",
            "//pointwise:front_end",
            "//reduce:front_end",
        ],
        "products_test": [
            ":fenced",
            ":fuzzer",
            "//tests/product:calls",
        ],
        "threads_test": SAMPLES + [
            ":in_child",
            "//device/cpu:cpu_quota",
            "//ops/cpu",
        ],
    },
)

gemops_test(
    name = "cuda_neighbours_test",
    case_linkopts = ["-Wl,--wrap=cudaGetDevice,--wrap=cudaSetDevice"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        "//pointwise:arithmetic",
        "//tests/support:cuda",
    ],
)

# It replaces operator new, so it shares its binary with no other test.
cc_test(
    name = "c_boundary_test",
    srcs = ["c_boundary_test.cc"],
    copts = UNOPTIMIZED,
    deps = [
        "//c_api",
        "@googletest//:gtest",
        "@googletest//:gtest_main",
    ],
)

# It needs a process in which nothing has used the default pool.
cc_test(
    name = "first_use_test",
    srcs = ["first_use_test.cc"],
    copts = UNOPTIMIZED,
    linkopts = ["-Wl,--wrap=pthread_atfork"],
    deps = [
        ":in_child",
        "//device",
        "@googletest//:gtest",
        "@googletest//:gtest_main",
    ],
)

# Compiling is the test.
# buildifier: disable=native-sh-test
sh_test(
    name = "dangling_view_test",
    srcs = ["dangling_view_test.sh"],
    args = [
        "$(location dangling_view.cc)",
        "$(location :dangling_view_warnings)",
    ],
    data = [
        "dangling_view.cc",
        ":dangling_view_warnings",
    ],
)

compiler_output(
    name = "dangling_view_warnings",
    src = "dangling_view.cc",
    deps = ["//:gemops"],
)
