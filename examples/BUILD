load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//device:vendors.bzl", "by_vendor")

DEPS = [
    "//:gemops",
    "@abseil-cpp//absl/status",
    "@abseil-cpp//absl/status:statusor",
]

cc_binary(
    name = "quickstart",
    srcs = ["quickstart.cc"],
    deps = DEPS,
)

cc_test(
    name = "quickstart_test",
    size = "small",
    srcs = ["quickstart.cc"],
    deps = DEPS,
)

cc_library(
    name = "decoder_step_main",
    srcs = [
        "decoder.h",
        "decoder_reference.cc",
        "decoder_step.cc",
        "graph.h",
    ] + by_vendor(
        cuda = ["cuda_graph.cc"],
        otherwise = ["no_graph.cc"],
    ),
    deps = DEPS + [
        "//device/cuda:runtime",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

cc_binary(
    name = "decoder_step",
    deps = [":decoder_step_main"],
)

cc_test(
    name = "decoder_step_test",
    size = "small",
    deps = [":decoder_step_main"],
)
