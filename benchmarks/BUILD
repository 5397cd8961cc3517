load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

# buildifier: disable=native-sh-binary
sh_binary(
    name = "benchmarks",
    srcs = ["benchmarks.sh"],
    data = glob([
        "**/*.py",
        "*.txt",
    ]) + [":librunner.so"],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "benchmarks_test",
    srcs = ["benchmarks_test.sh"],
    args = ["$(location :benchmarks)"],
    data = [":benchmarks"],
)

cc_binary(
    name = "librunner.so",
    srcs = [
        "bench.cc",
        "bench.h",
        "runner.cc",
        "staged_call.cc",
        "staged_call.h",
    ] + by_vendor(
        cuda = [":cuda_sum_object"],
        otherwise = [],
    ),
    linkshared = True,
    local_defines = by_vendor(
        cuda = ["GEMOPS_TIMES_CUDA"],
        otherwise = [],
    ),
    deps = [
        ":cpu_sum",
        ":cuda_sum_header",
        "//device:internal_headers",
        "//shape:fill",
        "//table",
        "//tests/reference",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "cpu_sum",
    srcs = ["cpu_sum.cc"],
    hdrs = ["cpu_sum.h"],
    deps = [
        "//device/cpu:highway",
        "@abseil-cpp//absl/types:span",
    ],
)

# nvcc_object finds only headers that have an include prefix.
gemops_library(
    name = "cuda_sum_header",
    hdrs = ["cuda_sum.h"],
)

nvcc_object(
    name = "cuda_sum_object",
    src = "cuda_sum.cu",
    tags = ["manual"],
    target_compatible_with = CUDA_ONLY,
    deps = [":cuda_sum_header"],
)
