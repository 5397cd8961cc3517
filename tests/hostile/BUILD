# The library as a guest: bad arguments, tight memory and other people's threads.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//tests:suite.bzl", "UNOPTIMIZED", "compiler_output", "gemops_test")

cc_library(
    name = "fuzzer",
    testonly = True,
    srcs = ["fuzzer.cc"],
    hdrs = ["fuzzer.h"],
    copts = UNOPTIMIZED,
    deps = [
        "//ops",
        "//tests:data",
        "//tests:reference",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

SUPPORT = [
    "//tests:data",
    "//tests:harness",
    "//tests:reference",
    "//tests:samples",
]

# Each test, with what it needs beyond SUPPORT.
TESTS = {
    "arguments_test": [
        ":fuzzer",
        "//shape:fill",
    ],
    "memory_test": [],
    "planning_test": [
        ":fuzzer",
        "//ops:internal",
        "//pointwise:front_end",
        "//reduce:front_end",
    ],
    "threads_test": [],
}

CUDA_TESTS = [
    "cuda_failures_test",
    "cuda_kernels_test",
    "cuda_streams_test",
]

[gemops_test(
    name = name,
    deps = SUPPORT + deps,
) for name, deps in TESTS.items()]

[gemops_test(
    name = name,
    target_compatible_with = CUDA_ONLY,
    deps = SUPPORT + [
        "//device:internal_headers",
        "//tests:cuda_support",
    ],
) for name in CUDA_TESTS]

gemops_test(
    name = "cuda_neighbours_test",
    case_linkopts = ["-Wl,--wrap=cudaGetDevice,--wrap=cudaSetDevice"],
    target_compatible_with = CUDA_ONLY,
    deps = [
        "//pointwise:mul",
        "//tests:cuda_support",
        "//tests:harness",
    ],
)

# It replaces operator new, so it shares its binary with no other test.
cc_test(
    name = "c_boundary_test",
    srcs = ["c_boundary_test.cc"],
    copts = UNOPTIMIZED,
    deps = [
        "//python:core",
        "@googletest//:gtest",
        "@googletest//:gtest_main",
    ],
)

# Compiling is the test.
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

cc_library(
    name = "cases",
    testonly = True,
    visibility = ["//tests:__pkg__"],
    deps = [name + "_cases" for name in TESTS] + by_vendor(
        cuda = [name + "_cases" for name in CUDA_TESTS + ["cuda_neighbours_test"]],
        otherwise = [],
    ),
)
