load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//device:vendors.bzl", "CUDA_ONLY")
load("//tests/support:suite.bzl", "UNOPTIMIZED", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

gemops_tests(
    name = "cases",
    cuda_tests = {
        "cuda_capture_test": [
            ":graphs",
            "@abseil-cpp//absl/cleanup",
        ],
        "cuda_source_test": [
            ":graphs",
            ":plan_of",
            "//fuse/cuda:compiler",
        ],
    },
    tests = {
        "column_sums_test": [":graphs"],
        "fork_test": [
            "//tests/hostile:in_child",
            "//fuse",
            "//fuse:fork",
        ],
        "fused_test": [":graphs"],
        "indices_test": [":graphs"],
        "into_each_test": [":graphs"],
        "peak_test": [
            ":graphs",
            ":peak_allocator",
        ],
        "plan_test": [":graphs"],
        "products_test": [
            ":graphs",
            ":plan_of",
        ],
        "random_test": [":graphs"],
        "short_axes_test": [":graphs"],
        "slabs_test": [
            ":graphs",
            ":peak_allocator",
            ":plan_of",
        ],
    },
)

# A process chooses its NVRTC once, so this shares its binary with no other test.
cc_test(
    name = "cuda_nvrtc_test",
    srcs = ["cuda_nvrtc_test.cc"],
    copts = UNOPTIMIZED,
    data = [":fake_nvrtc.so"],
    env = {"FAKE_NVRTC": "$(rootpath :fake_nvrtc.so)"},
    target_compatible_with = CUDA_ONLY,
    deps = [
        "//fuse/cuda",
        "//tests/hostile:in_child",
        "@googletest//:gtest",
        "@googletest//:gtest_main",
    ],
)

cc_binary(
    name = "fake_nvrtc.so",
    testonly = True,
    srcs = ["fake_nvrtc.cc"],
    linkshared = True,
)

test_library(
    name = "peak_allocator",
    hdrs = ["peak_allocator.h"],
)

test_library(
    name = "plan_of",
    hdrs = ["plan_of.h"],
    deps = ["//fuse/run"],
)

test_library(
    name = "graphs",
    srcs = ["random_graph.cc"],
    hdrs = [
        "fixture.h",
        "layers.h",
        "random_graph.h",
        "tiers.h",
    ],
    deps = [
        "//:gemops",
        "//fuse/kernel",
        "//ops:internal",
        "//table",
    ],
)
