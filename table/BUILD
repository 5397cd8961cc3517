load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "table",
    srcs = ["table.cc"],
    hdrs = ["table.h"],
    implementation_deps = [
        "//index:rows",
        "//loss:rows",
        "//normalize:rows",
        "//optimize:rows",
        "//pointwise:rows",
        "//product:rows",
        "//reduce:rows",
        "//scan:rows",
        "//shape:rows",
        "//window:rows",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
    visibility = ["//:project"],
    deps = ["//ops:op"],
)

cc_binary(
    name = "list_ops",
    srcs = ["list_ops.cc"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":table",
        "@abseil-cpp//absl/strings",
    ],
)
