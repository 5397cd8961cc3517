load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "vendor",
    srcs = ["vendor.cc"],
    visibility = ["//device:__pkg__"],
    deps = ["//device:vendor_interface"],
)
