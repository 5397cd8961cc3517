load("//tools:library.bzl", "gemops_library")

gemops_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//ops/sort:words"],
    visibility = ["//index:__pkg__"],
    deps = [
        "//index:engine",
        "//ops/cpu",
    ],
)
