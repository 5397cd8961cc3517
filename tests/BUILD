load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

# Every test in one binary, to carry to a host without Bazel. Test names end in
# their back end, so --gtest_filter='*Accelerator:Cuda*' picks a GPU's share.
cc_binary(
    name = "all_tests",
    testonly = True,
    tags = ["manual"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//tests/c_api:cases",
        "//tests/device:cases",
        "//tests/fuse:cases",
        "//tests/hostile:cases",
        "//tests/index:cases",
        "//tests/normalize:cases",
        "//tests/ops:cases",
        "//tests/optimize:cases",
        "//tests/pointwise:cases",
        "//tests/product:cases",
        "//tests/reduce:cases",
        "//tests/scan:cases",
        "//tests/shape:cases",
        "//tests/table:cases",
        "//tests/window:cases",
    ] + ["@googletest//:gtest_main"],
)

# Short names: //tests:max_test has every test of one op.
SHORT_NAMES = {
    "reduce": [
        "all",
        "amax",
        "amin",
        "any",
        "argmax",
        "argmin",
        "count_nonzero",
        "max",
        "mean",
        "min",
        "sum",
    ],
    "shape": [
        "cat",
        "copy",
        "fill",
        "stack",
    ],
}

[test_suite(
    name = name + "_test",
    tags = ["manual"],
    tests = ["//tests/{}:{}_test".format(package, name)],
) for package, names in SHORT_NAMES.items() for name in names]

[cc_test(
    name = name + "_test",
    args = ["--gtest_filter={}Test.*:*/{}_*".format(
        name.capitalize(),
        name,
    ) + (":*/floor_divide_*" if name == "div" else "")],
    tags = ["manual"],
    deps = [
        "//tests/pointwise:conformance_test_cases",
        "//tests/pointwise:{}_test_cases".format(name),
        "@googletest//:gtest_main",
    ],
) for name in [
    "abs",
    "add",
    "div",
    "exp",
    "fmod",
    "maximum",
    "minimum",
    "mul",
    "neg",
    "reciprocal",
    "remainder",
    "rsqrt",
    "sqrt",
    "sub",
]]
