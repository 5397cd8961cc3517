# Test data, and the fixtures that run a call on every back end.

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":precompiled.bzl", "precompiled_header")
load(":suite.bzl", "UNOPTIMIZED")

package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "cuda_support.h",
            "precompiled.h",
        ],
    ),
    deps = [
        "//device/cpu:highway",
        "//ops",
        "//tests/reference",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "cuda",
    testonly = True,
    hdrs = ["cuda_support.h"],
    deps = [
        ":support",
        "//device/cuda:runtime",
    ],
)

precompiled_header(
    name = "common_headers",
    testonly = True,
    src = "precompiled.h",
    copts = UNOPTIMIZED,
    deps = [
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest",
    ],
)
