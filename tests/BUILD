load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//device:vendors.bzl", "CUDA_ONLY")
load(":suite.bzl", "UNOPTIMIZED", "gemops_test")

package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "reference",
    srcs = [
        "number.cc",
        "reference.cc",
        "reference_pointwise.cc",
        "reference_reduce.cc",
    ],
    hdrs = [
        "indexing.h",
        "number.h",
        "reference.h",
    ],
    copts = ["-ffp-contract=off"],
    visibility = [
        "//benchmarks:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//device",
        "//ops",
        "//pointwise",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "data",
    testonly = True,
    srcs = [
        "array.cc",
        "generate.cc",
    ],
    hdrs = [
        "array.h",
        "generate.h",
    ],
    deps = [
        ":reference",
        "//device",
        "//ops",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "harness",
    testonly = True,
    srcs = [
        "backend.cc",
        "call.cc",
        "harness.cc",
    ],
    hdrs = [
        "backend.h",
        "call.h",
        "fakes.h",
        "harness.h",
        "status_checks.h",
    ],
    deps = [
        ":data",
        ":reference",
        "//device",
        "//device/cpu:highway",
        "//ops",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest",
    ],
)

cc_library(
    name = "pointwise_calls",
    testonly = True,
    srcs = ["pointwise_calls.cc"],
    hdrs = ["pointwise_calls.h"],
    copts = UNOPTIMIZED,
    deps = [
        ":data",
        ":harness",
        ":reference",
        "//pointwise",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "reduce_calls",
    testonly = True,
    srcs = ["reduce_calls.cc"],
    hdrs = ["reduce_calls.h"],
    copts = UNOPTIMIZED,
    deps = [
        ":data",
        ":harness",
        ":reference",
        "//reduce",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "shape_calls",
    testonly = True,
    srcs = ["shape_calls.cc"],
    hdrs = ["shape_calls.h"],
    copts = UNOPTIMIZED,
    deps = [
        ":data",
        ":harness",
        ":reference",
        "//shape",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "samples",
    testonly = True,
    hdrs = ["samples.h"],
    deps = [
        ":data",
        ":harness",
        ":pointwise_calls",
        ":reduce_calls",
        ":shape_calls",
    ],
)

cc_library(
    name = "binary_suite",
    testonly = True,
    srcs = [
        "binary_suite.cc",
        "binary_suite_layouts.cc",
        "binary_suite_values.cc",
    ],
    hdrs = ["binary_suite.h"],
    copts = ["-O1"],
    deps = [
        ":data",
        ":harness",
        ":pointwise_calls",
        ":reference",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
    alwayslink = True,
)

cc_library(
    name = "unary_suite",
    testonly = True,
    srcs = ["unary_suite.cc"],
    hdrs = ["unary_suite.h"],
    copts = UNOPTIMIZED,
    deps = [
        ":data",
        ":harness",
        ":pointwise_calls",
        ":reference",
        "@abseil-cpp//absl/strings",
    ],
    alwayslink = True,
)

cc_library(
    name = "reduction_suite",
    testonly = True,
    srcs = ["reduction_suite.cc"],
    hdrs = ["reduction_suite.h"],
    copts = UNOPTIMIZED,
    deps = [
        ":data",
        ":harness",
        "@abseil-cpp//absl/strings",
    ],
    alwayslink = True,
)

SUPPORT = [
    ":data",
    ":harness",
    ":reference",
]

BINARY = [
    ":binary_suite",
    ":pointwise_calls",
]

UNARY = [
    ":pointwise_calls",
    ":unary_suite",
]

REDUCTION = [
    ":reduce_calls",
    ":reduction_suite",
]

# The tests of the default run, with what each needs beyond SUPPORT.
TESTS = {
    "abs_test": UNARY,
    "add_test": BINARY,
    "all_test": REDUCTION,
    "amax_test": REDUCTION,
    "amin_test": REDUCTION,
    "any_test": REDUCTION,
    "argmax_test": REDUCTION,
    "argmin_test": REDUCTION,
    "cat_test": [":shape_calls"],
    "contract_test": [":samples"],
    "copy_test": [":shape_calls"],
    "count_nonzero_test": REDUCTION,
    "div_test": BINARY + ["//pointwise:div"],
    "dlpack_test": ["//ops:dlpack"],
    "dtype_test": ["//device"],
    "exp_test": UNARY,
    "fill_test": [
        ":shape_calls",
        "//shape:fill",
    ],
    "fmod_test": BINARY,
    "max_test": REDUCTION,
    "maximum_test": BINARY,
    "mean_test": REDUCTION + ["//reduce:mean"],
    "min_test": REDUCTION,
    "minimum_test": BINARY,
    "mul_test": BINARY,
    "neg_test": UNARY,
    "reciprocal_test": UNARY,
    "remainder_test": BINARY,
    "rsqrt_test": UNARY,
    "sqrt_test": UNARY,
    "stack_test": [":shape_calls"],
    "stream_test": ["//device"],
    "sub_test": BINARY,
    "sum_test": REDUCTION,
    "tensor_test": ["//ops"],
    "transfer_test": ["//ops"],
    "view_test": ["//ops"],
}

[gemops_test(
    name = name,
    deps = SUPPORT + deps,
) for name, deps in TESTS.items()]

gemops_test(
    name = "large_test",
    size = "large",
    tags = [
        "exclusive",
        "gigabytes",
    ],
    deps = SUPPORT + [
        "//:gemops",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

cc_library(
    name = "cuda_support",
    testonly = True,
    hdrs = ["cuda_support.h"],
    deps = [
        ":harness",
        "//device/cuda:runtime",
    ],
)

gemops_test(
    name = "cuda_test",
    target_compatible_with = CUDA_ONLY,
    deps = SUPPORT + [
        ":cuda_support",
        ":samples",
    ],
)

# Every test in one binary, to carry to a host without Bazel. Test names end in
# their back end, so --gtest_filter='*Accelerator:Cuda*' picks a GPU's share.
cc_binary(
    name = "all_tests",
    testonly = True,
    tags = ["manual"],
    visibility = ["//:__subpackages__"],
    deps = [name + "_cases" for name in TESTS] + [
        ":large_test_cases",
        "//tests/hostile:cases",
        "@googletest//:gtest_main",
    ] + select({
        "//device:cuda": [":cuda_test_cases"],
        "//conditions:default": [],
    }),
)
