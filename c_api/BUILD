load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "c_api",
    srcs = [
        "arguments.cc",
        "arguments.h",
        "call.cc",
        "errors.cc",
        "errors.h",
        "function.cc",
        "function.h",
        "library.cc",
        "stream.cc",
        "stream.h",
        "tensors.h",
    ],
    implementation_deps = [
        ":fusion_text",
        "//device:internal_headers",
        "//device/cuda:earlier_fault",
        "//device/cuda:launcher",
        "//fuse",
        "//ops:dlpack",
        "//ops:internal",
        "//table",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:fixed_array",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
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
