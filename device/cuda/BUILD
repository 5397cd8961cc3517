load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//third_party/cuda:nvcc.bzl", "nvcc_object")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "vendor",
    srcs = [
        "device_scope.cc",
        "vendor.cc",
        ":probe_kernel",
    ],
    hdrs = [
        "device_scope.h",
        "function_cache.h",
    ],
    implementation_deps = [
        ":earlier_fault",
        ":launcher",
        ":probe",
        ":runtime",
        "@abseil-cpp//absl/strings",
    ],
    target_compatible_with = CUDA_ONLY,
)

nvcc_object(
    name = "probe_kernel",
    src = "probe.cu",
    target_compatible_with = CUDA_ONLY,
    deps = [":probe"],
)

gemops_library(
    name = "probe",
    hdrs = ["probe.h"],
)

# Selected, so that a build without CUDA never installs the toolkit.
gemops_library(
    name = "runtime",
    visibility = ["//:project"],
    deps = by_vendor(
        cuda = ["@cuda//:cuda_runtime"],
        otherwise = [],
    ),
)

gemops_library(
    name = "launcher",
    hdrs = ["launcher.h"],
    deps = [
        ":block",
        "//device:internal_headers",
        "@abseil-cpp//absl/types:span",
    ],
)

gemops_library(
    name = "earlier_fault",
    hdrs = ["earlier_fault.h"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings:cord",
    ],
)

gemops_library(
    name = "block",
    hdrs = ["block.h"],
    deps = [":intrinsics"],
)

gemops_library(
    name = "intrinsics",
    hdrs = ["intrinsics.cuh"],
)

gemops_library(
    name = "bad_index",
    hdrs = ["bad_index.cuh"],
    deps = [":intrinsics"],
)

# For NVRTC.
exports_files(
    [
        "bad_index.cuh",
        "block.h",
        "intrinsics.cuh",
    ],
    visibility = ["//fuse:__subpackages__"],
)
