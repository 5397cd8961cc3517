# The compiler. A function passes through graph/, schedule/, kernel/, one of the
# back ends in cpu/ and cuda/, and run/; see docs/architecture.md.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

# Fuse(), and the serving ops. It finds ops by name, so it links them all.
gemops_library(
    name = "fuse",
    srcs = ["serving.cc"],
    implementation_deps = [
        "//fuse/graph",
        "//fuse/run",
    ],
    public = ["fuse/serving.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//ops",
    ],
)

gemops_library(
    name = "headers",
    public = [
        "fuse/expr.h",
        "fuse/fused.h",
    ],
    deps = ["//ops:tensor"],
)

vendor_library(
    name = "accelerator",
    cuda = "//fuse/cuda",
    otherwise = "//fuse/none",
)

gemops_library(
    name = "fork",
    srcs = ["fork.cc"],
    hdrs = ["fork.h"],
)
