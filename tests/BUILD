load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "reference",
    srcs = [
        "number.cc",
        "reference.cc",
    ],
    hdrs = [
        "indexing.h",
        "number.h",
        "reference.h",
    ],
    copts = ["-ffp-contract=off"],
    visibility = ["//benchmarks:__subpackages__"],
    deps = [
        "//device",
        "//ops",
        "//pointwise",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)
