# The attention engine has a few queries attend over a KV cache, reading each
# live key and value once.

load("//device:vendors.bzl", "vendor_library")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "attention",
    implementation_deps = [
        ":accelerator",
        "//engines/attention/cpu",
    ],
    deps = [":engine"],
)

vendor_library(
    name = "accelerator",
    cuda = "//engines/attention/cuda",
    otherwise = "//engines/attention/none",
)

gemops_library(
    name = "engine",
    hdrs = ["engine.h"],
    deps = [
        ":work",
        "//ops:internal",
    ],
)

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "work",
    hdrs = ["work.h"],
    deps = ["//device:lanes"],
)
