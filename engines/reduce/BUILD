# The reduce engine. It runs the reductions that read each element once.

load("//tools:library.bzl", "gemops_library")

package(default_visibility = ["//:library"])

gemops_library(
    name = "reducer",
    hdrs = ["reducer-inl.h"],
)
