load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

# Views, tensors and copies between devices.
gemops_library(
    name = "ops",
    srcs = ["transfer.cc"],
    hdrs = ["transfer.h"],
    implementation_deps = [
        ":internal",
        "//ops/cpu",
    ],
    visibility = ["//visibility:public"],
    deps = [":tensor"],
)

# Apart, so that only its users need DLPack.
gemops_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    hdrs = ["dlpack.h"],
    implementation_deps = [
        "//device:internal_headers",
        "@abseil-cpp//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":tensor",
        "@dlpack",
    ],
)

gemops_library(
    name = "tensor",
    srcs = [
        "output.cc",
        "print.cc",
        "tensor.cc",
        "view.cc",
    ],
    implementation_deps = [
        ":layout",
        "//device:internal_headers",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = [":headers"],
)

gemops_library(
    name = "headers",
    hdrs = [
        "output.h",
        "scalar.h",
        "tensor.h",
        "view.h",
    ],
    deps = [
        "//device",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/types:span",
    ],
)

gemops_library(
    name = "layout",
    srcs = [
        "layout.cc",
        "named.cc",
    ],
    hdrs = [
        "layout.h",
        "named.h",
    ],
    deps = [
        ":headers",
        "@abseil-cpp//absl/strings",
    ],
)

# What the families' front ends and engines share.
gemops_library(
    name = "internal",
    srcs = [
        "checks.cc",
        "host_image.cc",
        "launch.cc",
        "overlap.cc",
    ],
    hdrs = [
        "checks.h",
        "host_image.h",
        "launch.h",
        "overlap.h",
        "promote.h",
        "view_list.h",
    ],
    deps = [
        ":kernel",
        ":layout",
        ":tensor",
        "//device:internal_headers",
    ],
)

gemops_library(
    name = "kernel",
    hdrs = [
        "elementwise.h",
        "kernel.h",
    ],
    deps = ["//device:lanes"],
)
