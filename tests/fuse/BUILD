load("//tests/support:suite.bzl", "gemops_tests", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

gemops_tests(
    name = "cases",
    cuda_tests = {"cuda_source_test": [
        ":graphs",
        "//fuse:planner",
        "//fuse/cuda:compiler",
    ]},
    tests = {
        "fused_test": [":graphs"],
        "random_test": [":graphs"],
    },
)

test_library(
    name = "graphs",
    srcs = ["random_graph.cc"],
    hdrs = [
        "random_graph.h",
        "tiers.h",
    ],
    deps = [
        "//:gemops",
        "//ops:internal",
        "//table",
    ],
)
