load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "vendor",
    srcs = ["vendor.cc"],
    implementation_deps = [
        ":launcher",
        ":runtime",
        "@abseil-cpp//absl/strings",
    ],
    target_compatible_with = CUDA_ONLY,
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
    ],
)

gemops_library(
    name = "block",
    hdrs = ["block.h"],
)
