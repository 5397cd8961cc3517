load("@gemops//pointwise:defs.bzl", "gemops_pointwise")
load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "row_means",
    srcs = ["row_means.cc"],
    deps = ["@gemops//reduce:mean"],
)

gemops_pointwise(
    name = "robust",
    hdr = "robust.h",
    namespace = "robust",
    sheet = "robust-inl.h",
)

cc_binary(
    name = "losses",
    srcs = ["losses.cc"],
    deps = [
        ":robust",
        "@gemops//ops",
    ],
)
