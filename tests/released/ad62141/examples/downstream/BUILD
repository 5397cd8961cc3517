load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "row_means",
    srcs = ["row_means.cc"],
    deps = ["@gemops//reduce"],
)
