load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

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
