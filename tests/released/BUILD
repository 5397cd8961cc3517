# Programs written against a release, in a folder named after its commit. They
# are never edited. tools/test_embedding builds the two that have workspaces,
# and python/tests runs those in Python.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//device:vendors.bzl", "by_vendor")

cc_test(
    name = "quickstart_test",
    size = "small",
    srcs = ["ad62141/examples/quickstart.cc"],
    deps = ["//:gemops"],
)

cc_test(
    name = "decoder_step_test",
    size = "small",
    srcs = [
        "ad62141/examples/decoder_step.cc",
        "ad62141/examples/graph.h",
    ] + by_vendor(
        cuda = ["ad62141/examples/cuda_graph.cc"],
        otherwise = ["ad62141/examples/no_graph.cc"],
    ),
    includes = ["ad62141"],
    deps = [
        "//:gemops",
        "//device/cuda:runtime",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

cc_test(
    name = "every_op_test",
    size = "small",
    srcs = ["ad62141/every_op.cc"],
    deps = [
        "//device",
        "//ops",
        "//ops:dlpack",
    ] + ["//{}:{}".format(family, op) for family, ops in {
        "pointwise": "abs add div exp fmod maximum minimum mul neg reciprocal remainder rsqrt sqrt sub",
        "reduce": "all amax amin any argmax argmin count_nonzero max mean min sum",
        "shape": "cat copy fill stack",
    }.items() for op in ops.split(" ")],
)
