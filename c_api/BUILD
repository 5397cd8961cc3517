load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "c_api",
    srcs = [
        "arguments.cc",
        "arguments.h",
        "c_api.cc",
    ],
    implementation_deps = [
        ":fusion_text",
        ":last_error",
        "//device/cuda:launcher",
        "//ops:dlpack",
        "//ops:internal",
        "//table",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:fixed_array",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/strings",
    ],
    public = ["c_api.h"],
    visibility = ["//visibility:public"],
    deps = ["@dlpack"],
    alwayslink = True,
)

gemops_library(
    name = "fusion_text",
    srcs = ["fusion_text.cc"],
    hdrs = ["fusion_text.h"],
    visibility = ["//:library"],
    deps = [
        "//fuse",
        "@abseil-cpp//absl/strings",
    ],
)

gemops_library(
    name = "last_error",
    hdrs = ["last_error.h"],
    visibility = ["//:library"],
)
