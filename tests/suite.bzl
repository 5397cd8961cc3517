"""Rules for tests that also link into one binary."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

# For sources that only list cases: they take longer to optimize than to run.
UNOPTIMIZED = [
    "-O0",
    "-U_FORTIFY_SOURCE",
]

def gemops_test(name, deps, tags = [], target_compatible_with = [], **kwargs):
    """The test in <name>.cc, and its cases as the library <name>_cases."""
    cc_library(
        name = name + "_cases",
        testonly = True,
        srcs = [name + ".cc"],
        copts = UNOPTIMIZED,
        target_compatible_with = target_compatible_with,
        deps = deps + [
            "@abseil-cpp//absl/status",
            "@abseil-cpp//absl/status:statusor",
            "@abseil-cpp//absl/strings",
            "@googletest//:gtest",
        ],
        alwayslink = True,
    )
    cc_test(
        name = name,
        tags = tags,
        target_compatible_with = target_compatible_with,
        deps = [
            name + "_cases",
            "@googletest//:gtest_main",
        ],
        **kwargs
    )
