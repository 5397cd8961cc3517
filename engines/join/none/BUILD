load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "none",
    srcs = ["join.cc"],
    deps = ["//engines/join"],
)
