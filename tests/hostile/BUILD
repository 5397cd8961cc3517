# The library as a guest: bad arguments, tight memory and other people's threads.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//tests:suite.bzl", "UNOPTIMIZED", "gemops_test")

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

cc_library(
    name = "cases",
    testonly = True,
    visibility = ["//tests:__pkg__"],
    deps = [name + "_cases" for name in TESTS] + by_vendor(
        cuda = [name + "_cases" for name in CUDA_TESTS],
        otherwise = [],
    ),
)
