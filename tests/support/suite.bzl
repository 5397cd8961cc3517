"""Rules for tests that also link into one binary."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common", "cc_library", "cc_test")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load("//device:vendors.bzl", "CUDA_ONLY", "by_vendor")

# For sources that only list cases: they take longer to optimize than to run.
UNOPTIMIZED = [
    "-O0",
    "-U_FORTIFY_SOURCE",
]

def _unoptimized_library(**kwargs):
    """A cc_library of test code that starts from the precompiled header."""
    precompiled = Label("//tests/support:common_headers")
    cc_library(
        testonly = True,
        additional_compiler_inputs = [precompiled],
        copts = UNOPTIMIZED + ["-include$(PRECOMPILED_HEADER)"],
        linkstatic = True,
        toolchains = [precompiled],
        **kwargs
    )

def gemops_test(name, deps, tags = [], target_compatible_with = [], case_linkopts = [], **kwargs):
    """The test in <name>.cc, and its cases as the library <name>_cases."""
    _unoptimized_library(
        name = name + "_cases",
        srcs = [name + ".cc"],
        linkopts = case_linkopts,
        target_compatible_with = target_compatible_with,
        deps = deps + [
            "@abseil-cpp//absl/status",
            "@abseil-cpp//absl/status:statusor",
            "@abseil-cpp//absl/strings",
            "@googletest//:gtest",
            "//tests/support",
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

def gemops_tests(name, tests, cuda_tests = {}, other_cases = []):
    """A package's tests, and the library `name` of all that they hold.

    Args:
      name: the library.
      tests: for each test, what it needs beyond //tests/support.
      cuda_tests: the same for those that need a CUDA build.
      other_cases: further libraries of cases.
    """
    for test, deps in tests.items():
        gemops_test(name = test, deps = deps)
    for test, deps in cuda_tests.items():
        gemops_test(name = test, target_compatible_with = CUDA_ONLY, deps = deps + ["//tests/support:cuda"])
    cc_library(
        name = name,
        testonly = True,
        deps = [test + "_cases" for test in tests] + other_cases + by_vendor(
            cuda = [test + "_cases" for test in cuda_tests],
            otherwise = [],
        ),
    )

def test_library(name, deps = [], **kwargs):
    """What several tests share.

    Args:
      name: the library.
      deps: what it needs beyond //tests/support.
      **kwargs: as for cc_library. Without `copts`, it is not optimized.
    """
    deps = deps + ["//tests/support", "@abseil-cpp//absl/strings"]
    if "copts" in kwargs:
        cc_library(name = name, testonly = True, deps = deps, **kwargs)
    else:
        _unoptimized_library(name = name, deps = deps, **kwargs)

def _compiler_output_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    context = cc_common.merge_cc_infos(
        cc_infos = [dep[CcInfo] for dep in ctx.attr.deps],
    ).compilation_context
    output = ctx.actions.declare_file(ctx.label.name + ".txt")
    args = ctx.actions.args()
    args.add_all([output, toolchain.compiler_executable, "-c", ctx.file.src])
    args.add_all(["-std=c++20", "-O2", "-Wall", "-Werror", "-o", "/dev/null"])
    args.add_all(context.includes, format_each = "-I%s")
    args.add_all(context.system_includes, format_each = "-isystem%s")
    ctx.actions.run_shell(
        command = '"${@:2}" 2>"$1" || { cat "$1"; exit 1; }',
        arguments = [args],
        inputs = depset([ctx.file.src], transitive = [context.headers, toolchain.all_files]),
        outputs = [output],
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([output]))

compiler_output = rule(
    implementation = _compiler_output_impl,
    doc = "The warnings from compiling a source, which must succeed with -Werror.",
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".cc"], mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
