load("//tools:flags.bzl", "string_flag")
load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

string_flag(
    name = "vendor",
    build_setting_default = "none",
    values = [
        "cuda",
        "external",
        "none",
    ],
    visibility = ["//visibility:public"],
)

# With --//device:vendor=external, the library that implements vendor.h.
label_flag(
    name = "external_vendor",
    build_setting_default = "//device/none:vendor",
    visibility = ["//visibility:public"],
)

# Comma-separated: sm_90 is machine code, compute_90 is PTX.
string_flag(
    name = "cuda_architectures",
    build_setting_default = "sm_90",
    visibility = ["//visibility:public"],
)

config_setting(
    name = "cuda",
    flag_values = {":vendor": "cuda"},
    visibility = ["//visibility:public"],
)

# No platform has this. It stands in for @platforms//:incompatible, whose package
# makes Bazel download rules_license.
constraint_setting(name = "unmet_need")

constraint_value(
    name = "needs_cuda",
    constraint_setting = ":unmet_need",
    visibility = ["//:project"],
)

config_setting(
    name = "external",
    flag_values = {":vendor": "external"},
)

gemops_library(
    name = "device",
    srcs = [
        "device.cc",
        "stream.cc",
    ],
    implementation_deps = [
        ":basics",
        "//device/cpu",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/strings",
    ] + select({
        ":cuda": ["//device/cuda:vendor"],
        ":external": [":external_vendor"],
        "//conditions:default": ["//device/none:vendor"],
    }),
    visibility = ["//visibility:public"],
    deps = [":headers"],
)

# What needs no vendor, so that a vendor can link it through views.
gemops_library(
    name = "basics",
    srcs = [
        "cause.cc",
        "dtype.cc",
    ],
    implementation_deps = [
        "//device/cpu:highway",
        "@abseil-cpp//absl/strings:cord",
    ],
    deps = [":internal_headers"],
)

# The back ends below :device implement parts of these headers.
gemops_library(
    name = "headers",
    public = [
        "device/allocator.h",
        "device/device.h",
        "device/status_macros.h",
        "device/stream.h",
    ],
    deps = [
        ":dtype",
        ":executor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

# Apart, so that a change to the other headers compiles no CPU kernel again.
gemops_library(
    name = "executor",
    public = ["device/executor.h"],
    deps = ["@abseil-cpp//absl/functional:function_ref"],
)

# What an external vendor implements. To serve ops it needs //ops:vendor_call too.
gemops_library(
    name = "vendor_interface",
    public = ["device/vendor.h"],
    visibility = ["//visibility:public"],
    deps = [":headers"],
)

gemops_library(
    name = "internal_headers",
    hdrs = [
        "cause.h",
        "stream_internals.h",
    ],
    visibility = [
        "//:library",
        "//benchmarks:__pkg__",
    ],
    deps = [":vendor_interface"],
)

# Free of Abseil and Highway, for nvcc.
gemops_library(
    name = "dtype",
    public = ["device/dtype.h"],
)

gemops_library(
    name = "lanes",
    hdrs = [
        "dtype_set.h",
        "lanes.h",
    ],
    deps = [
        ":dtype",
        "//device/cuda:intrinsics",
    ],
)

# For NVRTC.
exports_files(
    [
        "dtype_set.h",
        "lanes.h",
    ],
    visibility = ["//fuse/cuda:__pkg__"],
)
